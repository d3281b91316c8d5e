weight: null
logit_pairing:
  _target_: biasaudit.training.mitigations.identity.LogitPairing
  weight: 0.3
