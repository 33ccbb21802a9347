# @package _global_
model:
  name: logreg
loss: cross_entropy
