# The recipe of docs/mitigations.md. Each changes the batch in turn.
defaults:
  - group_reweighting
  - counterfactual_augmentation
  - counter_examples
  - _self_
