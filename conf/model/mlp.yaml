name: mlp
hidden: 128  # a number sizes both hidden layers; a list sizes each
activation: sigmoid
dropout: 0.0
first_weights: xavier  # or steep, which suits a table's few features
_target_: null  # your own nn.Module, as module.Class
