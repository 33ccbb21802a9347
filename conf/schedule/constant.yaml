name: constant
warmup: 0.0
