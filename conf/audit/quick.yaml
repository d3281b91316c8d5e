# Numbers only: the rates and AUCs of the data, the probes and the suites, with the findings that rest on them.
explainers: []
max_samples: 0
patterns: false
swap_samples: 0
trigger_words: 0
evasion_samples: 0
suspect_samples: 0
