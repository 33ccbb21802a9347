# @package _global_
model:
  name: autoencoder
  hidden: 256  # the layer on each side of the code; a list gives several, mirrored
  code: 32
  activation: sigmoid
  dropout: 0.0
loss: mse
monitor: mse
trainer:
  max_epochs: 25
