# @package _global_
# Searches the ranges and choices that the command line gives.
search:
  trials: 22
  first_round: 16  # spread evenly over the space
  round: 6  # later rounds are chosen from the results so far
  rungs: [0.1]  # shares of a run at which trials are compared
  keep: 0.2  # the share that goes on at each rung
hydra:
  mode: MULTIRUN
