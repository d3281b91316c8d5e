weight: null
# Sentences added for each row of a batch, in pairs, and the share of them that are toxic.
rate: 0.5
toxic_share: 0.5
# A table of templates and labels; null is the set of the data's language.
templates: null
# The group that the sentences are about, or all. With auto, the data decides.
scope: auto
counter_examples:
  _target_: biasaudit.training.mitigations.identity.CounterExamples
  weight: 0.1
  rate: ${..rate}
  toxic_share: ${..toxic_share}
  templates: ${..templates}
  scope: ${..scope}
