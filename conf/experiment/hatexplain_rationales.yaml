# @package _global_
# The talk's BERT-HateXplain: attention is trained toward the annotators' rationales.
defaults:
  - override /data: hatexplain
  - override /mitigation: rationale_supervision
