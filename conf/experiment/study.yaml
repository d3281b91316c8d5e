# @package _global_
# Small enough to repeat over methods and seeds on a CPU. With one epoch there is no checkpoint to choose.
model:
  name: sentence-transformers/all-MiniLM-L6-v2
optimizer:
  lr: 1.0e-4
trainer:
  max_epochs: 1
audit_every_n_epochs: 0
audit:
  explainers: []
  max_samples: 0
  trigger_words: 0
  suspect_samples: 0
  resamples: 100
