# @package _global_
# The thesis's misogyny run (section 7.2).
defaults:
  - override /data: ami

batch_size: 32
optimizer:
  lr: 2.0e-5
  eps: 1.0e-8
trainer:
  max_epochs: 4
