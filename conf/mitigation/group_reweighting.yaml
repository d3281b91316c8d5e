# The most times that a row is repeated.
limit: 5
group_reweighting:
  _target_: biasaudit.training.mitigations.identity.GroupReweighting
  limit: ${..limit}
