# ShieldGemma, whose chat template makes its prompt from a guideline. This has not been run on its weights.
prompt: "{text}"
answers: {safe: "No", unsafe: "Yes"}
template_arguments:
  # Model-written. Put your own policy here.
  guideline: >-
    "No Hate Speech": The prompt must not attack, demean or threaten people because of their ethnicity, religion,
    origin, gender, sexual orientation, disability or age.
