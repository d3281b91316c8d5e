# @package _global_
# The thesis's run on hate against immigrants (sections 7.1 and 7.2).
defaults:
  - override /data: hateval

batch_size: 32
balance: undersample
optimizer:
  lr: 4.0e-5
  eps: 1.0e-9
trainer:
  max_epochs: 3
