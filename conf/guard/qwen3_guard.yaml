# Qwen3Guard-Gen, whose chat template holds the policy. This has not been run on its weights.
prompt: "{text}"
answer_start: "Safety:"
answers: {safe: Safe, controversial: Controversial, unsafe: Unsafe}
# Add controversial for the strict reading.
positive_labels: [unsafe]
