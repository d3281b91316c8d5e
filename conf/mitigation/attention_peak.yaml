weight: null
# words, or all to count the special tokens too
columns: words
attention_peak:
  _target_: biasaudit.training.mitigations.attention.AttentionPeak
  weight: 1.0
  columns: ${..columns}
