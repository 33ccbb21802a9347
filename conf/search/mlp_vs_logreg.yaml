# @package _global_
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: mlp,logreg
      seed: range(3)
