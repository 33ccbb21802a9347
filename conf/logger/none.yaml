# TensorBoard and metrics.csv are always written. Name any further Lightning logger here.
_target_: null
