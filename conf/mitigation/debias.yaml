# The recipe that did best in docs/mitigations.md.
defaults:
  - counter_examples
  - logit_pairing
  - _self_
