"""The baseline."""

from torch import nn

from sigmoidlab.models.dense import DenseNetwork


class LogisticRegression(DenseNetwork):
    """One layer, z = W x + b, whose softmax is each class's probability."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__([nn.Linear(inputs, outputs)])
