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
    header: |
      audits a classifier, and writes report.html, audit.json and summary.md.
    footer: |-
      Examples
        biasaudit-audit checkpoint=unitary/toxic-bert data=table data.path=posts.csv
        biasaudit-audit checkpoint=runs/demo audit=quick 'audit.limits=["bias/fpr/* <= 20%"]'
        biasaudit-audit data=table data.path=log.csv data.score_column=score

      Main settings
        checkpoint=MODEL          A run folder, a Hugging Face name or folder, a rule file, or module:function.
        endpoint=KIND             Audit the service at endpoint.url instead: json, chat, moderation or tei.
        audit=quick               Numbers only. audit=full runs all thirteen explainers.
        audit.threshold=0.5       The toxicity from which a text is flagged.
        audit.target_fpr=0.02     Choose the threshold that flags at most this share of harmless texts.
        audit.limits=[...]        Exit with 3 unless these limits hold.
        audit.baseline=FILE       An earlier audit.json to measure changes from.
        export=true               Also write every figure and table as a file.
