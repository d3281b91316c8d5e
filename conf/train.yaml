defaults:
  - common
  - training
  - audit_settings
  - data: demo
  - audit: default
  - mitigation: none
  - _self_
  - experiment: null

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_train

hydra:
  help:
    app_name: biasaudit-train
    header: Fine-tunes a classifier, and audits it after every epoch.
