# @package _global_
# Three ways to choose the same network's weights.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      optimizer: random_search,hill_climb,sgd
