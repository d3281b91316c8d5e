defaults:
  - common
  # Left out, it is the data that the checkpoint was trained on, or else the demo.
  - data: null
  - audit: default
  - _self_

# A .ckpt, a run folder, or a Hugging Face folder or name.
checkpoint: null
output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_audit
# null is the checkpoint's own seed, or else 0.
seed: null
# null is a GPU if there is one.
device: null

model:
  # Needed only where the model neither records its toxic labels nor names them clearly.
  positive_labels: null

hydra:
  help:
    app_name: biasaudit-audit
    header: Audits a saved classifier, and writes audit.json and report.html.
