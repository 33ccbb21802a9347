# @package _global_
# Full-batch L-BFGS. Each epoch runs it to convergence, or for this many iterations.
optimizer:
  name: lbfgs
  iterations: 500
  l2: 1.0  # the summed loss gains l2 / 2 times the squared weights: 1 / C in scikit-learn
data:
  batch_size: all
trainer:
  max_epochs: 1
