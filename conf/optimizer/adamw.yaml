name: adamw
lr: 0.02
betas: [0.9, 0.95]
weight_decay: 0.05
_target_: null  # any torch optimizer, as module.Class
