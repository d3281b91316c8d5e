# Entropy-based attention regularisation, as published.
weight: null
ear:
  _target_: biasaudit.training.mitigations.attention.AttentionEntropy
  weight: 0.01
  published: true
