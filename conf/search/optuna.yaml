# @package _global_
# Searches the ranges and choices that the command line gives.
search:
  trials: 24
  first_round: 12  # spread evenly over the space
  round: 4  # later rounds are chosen from the results so far
  rungs: [0.1]  # shares of a run at which trials are compared
  keep: 0.15  # the share that goes on at each rung
hydra:
  mode: MULTIRUN
