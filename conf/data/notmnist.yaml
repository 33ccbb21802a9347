# @package _global_
# Letters A to J in many fonts. With a quarter of MNIST's samples, it gets more epochs and mild distortions.
data:
  name: notmnist
  augment: 0.5
trainer:
  max_epochs: 30
