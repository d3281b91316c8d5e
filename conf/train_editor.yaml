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
    header: |
      fine-tunes MiCE's editor to rewrite the words that a classifier depends on.
    footer: |-
      Examples
        biasaudit-train-editor checkpoint=runs/demo output_dir=runs/editor

      Main settings
        checkpoint=MODEL          The classifier whose decisions the edits should change.
        editor=MODEL              The T5 model to start from.
        trainer.max_epochs=3      How many times to go through the data.
