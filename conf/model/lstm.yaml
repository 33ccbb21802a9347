# @package _global_
model:
  name: lstm
  hidden: 128  # the size of its state; a list stacks several layers
  dropout: 0.0
trainer:
  max_epochs: 5
  gradient_clip_val: 1.0
