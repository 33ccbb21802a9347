name: constant
warmup: 0.0
_target_: null  # any torch scheduler, as module.Class
