# @package _global_
# The default network, trained for longer on distorted digits.
data:
  augment: 1.0
  upstrokes: 0.25
optimizer:
  lr: 0.01
  weight_decay: 0.01
trainer:
  max_epochs: 300
