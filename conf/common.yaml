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
