defaults:
  - common
  - optimisation
  - audit_settings
  - data: demo
  - audit: default
  - mitigation: none
  - _self_
  - experiment: null

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_train
seed: 0
# Continue from output_dir's last checkpoint, or start the run if it has none. Repeat the run's other overrides.
resume: false

model:
  name: google-bert/bert-base-uncased
  # In tokens; null is the model's own limit.
  max_length: null

# none, undersample or class_weights
balance: none

# Chooses the best checkpoint: validation/macro_f1, accuracy or loss, or any audit metric.
monitor: validation/macro_f1
# auto, min or max
monitor_mode: auto
# Stop after this many epochs with no improvement; null never stops.
patience: null

# 0 leaves only the closing audit.
audit_every_n_epochs: 1

wandb:
  # auto, offline or disabled
  mode: auto
  project: ${oc.env:WANDB_PROJECT,biasaudit}
  entity: null
  group: null
  name: null
  # Send misclassified posts and their explanations; null sends them for the synthetic demo only.
  log_text: null

hydra:
  help:
    app_name: biasaudit-train
    header: Fine-tunes a classifier, and audits it after every epoch.
