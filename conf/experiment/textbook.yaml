# @package _global_
# Sigmoids everywhere, squared error, and plain gradient descent at a constant rate.
defaults:
  - override /optimizer: sgd
  - override /schedule: constant

loss: mse
data:
  batch_size: 32
optimizer:
  lr: 1.0
  momentum: 0.0
trainer:
  max_epochs: 30
  log_every_n_steps: 200
