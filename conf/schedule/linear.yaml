name: linear
warmup: 0.05  # share of all steps
_target_: null  # any torch scheduler, as module.Class
