weight: null
attention_entropy:
  _target_: biasaudit.training.mitigations.attention.AttentionEntropy
  weight: 0.1
  published: false
