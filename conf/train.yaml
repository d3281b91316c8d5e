defaults:
  - common
  - data: demo
  - audit: default
  - mitigation: none
  - _self_
  - experiment: null

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_train
seed: 0
# Continue from output_dir's last checkpoint. Repeat the run's other overrides.
resume: false

model:
  name: google-bert/bert-base-uncased
  # In tokens; null is the model's own limit.
  max_length: null

batch_size: 32
# none, undersample or class_weights
balance: none

optimizer:
  lr: 3.0e-5
  eps: 1.0e-8
  weight_decay: 0.01
  # A share of all steps.
  warmup: 0.1

# 0 leaves only the closing audit.
audit_every_n_epochs: 1

# Passed to Lightning's Trainer; add others with +trainer.name=value.
trainer:
  max_epochs: 3
  max_steps: -1
  accelerator: auto
  devices: 1
  # auto is bf16-mixed where the hardware has bfloat16 natively, and 32-true elsewhere.
  precision: auto
  gradient_clip_val: 1.0
  accumulate_grad_batches: 1
  limit_train_batches: null
  limit_val_batches: null
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_progress_bar: true
  enable_model_summary: false
  deterministic: null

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
