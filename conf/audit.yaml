defaults:
  - common
  - subject
  - audit_settings
  # Left out, it is the data that the checkpoint was trained on, or else the demo.
  - data: null
  - audit: default
  - _self_

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_audit
# Also write the figures, tables and ERASER files into output_dir/export.
export: false

# With several devices, the work is shared among them.
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto

hydra:
  help:
    app_name: biasaudit-audit
    header: Audits a saved classifier, and writes audit.json and report.html.
