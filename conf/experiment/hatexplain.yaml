# @package _global_
# Three classes on HateXplain. The default optimiser, batch size and epochs are this recipe's.
defaults:
  - override /data: hatexplain
