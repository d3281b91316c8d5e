# The most times that a row is repeated.
limit: 20
group_reweighting:
  _target_: biasaudit.training.mitigations.identity.GroupReweighting
  limit: ${..limit}
