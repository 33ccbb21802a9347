name: linear
warmup: 0.05  # share of all steps
