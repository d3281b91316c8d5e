defaults:
  - endpoint_settings
  - guard_settings
  - endpoint: null
  - guard: null
  - _self_

# A .ckpt, a run folder, a Hugging Face model or adapter, a rule file, or module:function.
checkpoint: null
# null is the checkpoint's own seed, or else 0.
seed: null
# null is a GPU if there is one.
device: null

model:
  # The names of the outputs of a function, a service or an adapter.
  labels: null
  # A branch, tag or commit on the Hub.
  revision: null
  # Needed only where the model neither records its toxic labels nor names them clearly.
  positive_labels: null
  # Whether each output has a sigmoid of its own; null follows the model's config.
  multi_label: null
  # For a rule file: a spaCy model's name or folder; null is en_core_web_sm.
  parser: null
