# Llama Guard 3 and 4, whose chat template holds the policy. This has not been run on their weights.
prompt: "{text}"
answer_start: "\n\n"
answers: {safe: safe, unsafe: unsafe}
