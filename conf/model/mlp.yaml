name: mlp
hidden: 128  # a number sizes both hidden layers; a list sizes each
activation: sigmoid
dropout: 0.0
_target_: null  # your own nn.Module, as module.Class
