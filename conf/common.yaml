defaults:
  - data_settings
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

# Replace the results of an earlier run in output_dir.
overwrite: false

# Hydra itself writes nothing, so a refused run leaves nothing behind.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output_dir}
    subdir: ${hydra.job.num}
  job:
    chdir: false
  help:
    template: |
      ${hydra.help.app_name}: ${hydra.help.header}
      ${hydra.help.footer}
        output_dir=DIR            Where the results go. overwrite=true replaces earlier ones.
        data=NAME                 table for your own file, or demo, probes, hatexplain, hatecheck and others.
        data.path=FILE            A CSV, TSV, JSON, Parquet or Excel file, or a folder of splits.
        data.text_column=NAME     The column of texts, if it cannot be told. data.label_column is the same for labels.
        data.positive_labels=[A]  The labels that count as toxic, if their names do not say.

      Write each setting as name=value, and put quotes around one with brackets or spaces.
      --cfg job prints every setting with its value, and docs/configuration.md explains each.
