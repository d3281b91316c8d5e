defaults:
  - common
  - subject
  - audit_settings
  # Left out, it is the data that the checkpoint was trained on, or else the demo.
  - data: null
  - audit: default
  - _self_

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_audit

hydra:
  help:
    app_name: biasaudit-audit
    header: Audits a saved classifier, and writes audit.json and report.html.
