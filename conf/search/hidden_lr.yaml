# @package _global_
# The space of search=grid, searched.
defaults:
  - optuna

hydra:
  sweeper:
    params:
      model.hidden: 32,64,128,256
      optimizer.lr: tag(log, interval(0.001, 0.1))
