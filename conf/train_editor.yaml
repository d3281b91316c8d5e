defaults:
  - common
  - subject
  - optimisation
  # Left out, it is the data that the checkpoint was trained on, or else the demo.
  - data: null
  - _self_

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_editor
# The T5 model to start from; null is MiCE's default editor.
editor: null

optimizer:
  lr: 3.0e-4

hydra:
  help:
    app_name: biasaudit-train-editor
    header: Fine-tunes MiCE's editor to rewrite the words that a classifier depends on.
