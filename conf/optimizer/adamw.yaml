name: adamw
lr: 0.01
betas: [0.9, 0.99]
weight_decay: 0.02
