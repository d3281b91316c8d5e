batch_size: 32

optimizer:
  lr: 3.0e-5
  eps: 1.0e-8
  weight_decay: 0.01
  # A share of all steps.
  warmup: 0.1

# Passed to Lightning's Trainer; add others with +trainer.name=value.
trainer:
  max_epochs: 3
  max_steps: -1
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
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
