# A .ckpt, a run folder, a Hugging Face folder or name, or a rule file.
checkpoint: null
# null is the checkpoint's own seed, or else 0.
seed: null
# null is a GPU if there is one.
device: null

model:
  # Needed only where the model neither records its toxic labels nor names them clearly.
  positive_labels: null
  # Whether each output has a sigmoid of its own; null follows the model's config.
  multi_label: null
  # For a rule file: a spaCy model's name or folder; null is en_core_web_sm.
  parser: null
