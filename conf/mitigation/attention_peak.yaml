_target_: biasaudit.training.mitigations.AttentionPeak
weight: 0.3
# words, or all to count the special tokens too
columns: words
