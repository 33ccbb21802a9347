"""The baseline."""

from torch import Tensor, nn

from sigmoidlab.models.dense import DenseNetwork


class LogisticRegression(DenseNetwork):
    """One layer, z = W x + b, whose softmax is each class's probability.

    Two classes need only one output: the second has probability σ(w · x + b).
    """

    def __init__(self, inputs: int, outputs: int, one_output: bool = True) -> None:
        super().__init__([nn.Linear(inputs, 1 if outputs == 2 and one_output else outputs)])
        self.arguments = {"one_output": one_output}

    def forward(self, input: Tensor) -> Tensor:
        z = super().forward(input)
        return nn.functional.pad(z, (1, 0)) if self.has_one_output else z  # softmax(0, z) = (1 − σ(z), σ(z))
