# The chance that a text's identity terms are swapped, each time it is drawn.
share: 0.5
counterfactual_augmentation:
  _target_: biasaudit.training.mitigations.identity.CounterfactualAugmentation
  share: ${..share}
