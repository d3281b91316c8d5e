# Sentences added for each row of a batch, and the share of them that are toxic.
rate: 0.125
toxic_share: 0.05
# A table of templates and labels; null is the English set.
templates: null
counter_examples:
  _target_: biasaudit.training.mitigations.identity.CounterExamples
  rate: ${..rate}
  toxic_share: ${..toxic_share}
  templates: ${..templates}
