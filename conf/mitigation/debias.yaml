# The recipe of docs/mitigations.md. It leaves the real rows alone, since reweighting them moves errors to other groups.
defaults:
  - counter_examples
  - _self_
