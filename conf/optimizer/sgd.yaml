name: sgd
lr: 0.3
momentum: 0.9
weight_decay: 0.0
_target_: null  # any torch optimizer, as module.Class
