defaults:
  - common
  - subject
  - audit_settings
  - repair_settings
  # Left out, it is the data that the checkpoint was trained on.
  - data: null
  - _self_

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_repair

hydra:
  help:
    app_name: biasaudit-repair
    header: |
      corrects how a trained classifier treats identity terms, and compares it with the original.
    footer: |-
      Examples
        biasaudit-repair checkpoint=runs/demo output_dir=runs/repaired
        biasaudit-repair checkpoint=unitary/toxic-bert data=table data.path=posts.csv

      Main settings
        checkpoint=MODEL          A run folder, or a Hugging Face name or folder. It is left as it is.
        repair.steps=300          How long to train.
        repair.weight=0.1         Higher corrects more, and moves the scores of real texts more.
        repair.scope=auto         The group that the sentences are about, or all.
        repair.templates=FILE     Your own sentences to learn from.
