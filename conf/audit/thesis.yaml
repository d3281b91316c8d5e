# The thesis's seven explainers, scored as it scored them (sections 7.3 to 7.6).
explainers: [attention, effective_attention, hta, deep_shap, kernel_shap, soc, mice]
max_samples: 10
unit: token
alpha: 1.0
options:
  attention: &vertical
    score: vertical
    layers: all
    alpha: ${audit.alpha}
    beta: ${audit.beta}
  effective_attention: *vertical
  deep_shap:
    background: 40
  kernel_shap:
    background: 100
    samples: 2048
