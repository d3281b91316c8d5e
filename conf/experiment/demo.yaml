# @package _global_
# What `make demo` runs. Two epochs at a higher rate learn the planted shortcut, and spare a laptop the third.
optimizer:
  lr: 5.0e-5
trainer:
  max_epochs: 2
