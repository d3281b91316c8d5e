weight: null
# How many of the last layer's heads; null is all.
heads: null
rationale_supervision:
  _target_: biasaudit.training.mitigations.attention.RationaleSupervision
  weight: 1.0
  heads: ${..heads}
