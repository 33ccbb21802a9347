# @package _global_
# 64 trials: four widths, and 16 rates spaced evenly on a log scale.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.hidden: 32,64,128,256
      optimizer.lr: 0.001,0.0014,0.0018,0.0025,0.0034,0.0046,0.0063,0.0086,0.012,0.016,0.022,0.029,0.04,0.054,0.074,0.1
