"""A dense network's forward pass and backpropagation, as in the textbook, with a sample in each row."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from sigmoidlab.stack.kernels import Sparse, affine, product, sigmoid, softmax

Function = Callable[..., Tensor]

# Z -> A = σ(Z), and (∂C/∂A, A) -> δ = ∂C/∂A ⊙ σ'(Z)
ACTIVATIONS: dict[str, tuple[Function, Function]] = {
    "sigmoid": (sigmoid, torch.ops.aten.sigmoid_backward.default),  # σ' = A (1 − A), in one pass
    "tanh": (Tensor.tanh_, lambda error, a: error * (1 - a * a)),
    "relu": (Tensor.relu_, lambda error, a: error * a.sign()),
    "identity": (lambda z: z, lambda error, a: error),
    "step": (lambda z: z.ge_(0), lambda error, a: error * 0),
}
# For each loss, (Z, Y) -> the last layer's δ = ∂C/∂Z
OUTPUT_ERRORS: dict[str, Function] = {
    "bce": lambda z, y: sigmoid(z) - y,
    "cross_entropy": lambda z, y: softmax(z) - y,
    "mse": lambda z, y: 2 * ((a := sigmoid(z)) - y) * a * (1 - a),
    "linear_mse": lambda z, y: 2 * (z - y),
}


class StackedNetwork:
    """Its weights and biases are views of `parameters`, a flat and perhaps padded row for each trial."""

    def __init__(
        self, parameters: Tensor, sizes: Sequence[int], activation: str, sparse: bool = False
    ) -> None:
        self.parameters, self.sizes, self.activation, self.sparse = parameters, sizes, activation, sparse
        self.activate, self.times_slope = ACTIVATIONS[activation]
        self.lengths = [count for inputs, units in pairwise(sizes) for count in (units * inputs, units)]
        self.has_one_output = list(sizes[1:]) == [1]  # as in models/logistic.py
        tensors = self.unflatten(parameters)
        self.weights = tensors[::2]  # W: [trials, units, inputs]
        self.biases = [b.unsqueeze(-2) for b in tensors[1::2]]  # b: [trials, 1, units]
        self.transposed = [w.mT for w in self.weights]

    def feed_forward(self, x: Tensor | Sparse) -> tuple[list[Tensor], Tensor]:
        """Each hidden layer's A, and the last layer's Z. The loss applies the last σ."""
        hidden: list[Tensor] = []
        for w_t, b in zip(self.transposed[:-1], self.biases, strict=False):
            hidden.append(x := self.activate(affine(x, w_t, b)))  # A = σ(X Wᵀ + b)
        z = affine(x, self.transposed[-1], self.biases[-1])
        return hidden, torch.nn.functional.pad(z, (1, 0)) if self.has_one_output else z

    def backpropagate(self, x: Tensor | Sparse, y: Tensor, loss: str) -> tuple[Tensor, list[Tensor]]:
        """The logits, and the gradient of the mean loss for W₁, b₁, W₂ and so on."""
        hidden, logits = self.feed_forward(x)
        delta = OUTPUT_ERRORS[loss](logits, y).div_(y.shape[-2])  # δ / r, so that sums are means
        delta = delta[..., 1:] if self.has_one_output else delta
        gradients: list[Tensor] = []
        for layer in reversed(range(len(self.weights))):
            inputs = hidden[layer - 1] if layer else x
            gradients[:0] = product(delta.mT, inputs), delta.sum(-2)  # ∂C/∂W = δᵀ X / r; ∂C/∂b = δ's mean
            if layer:
                error = product(delta, self.weights[layer])  # ∂C/∂A = δ W
                delta = self.times_slope(error, inputs)  # δ = ∂C/∂A ⊙ σ'(Z)
        return logits, gradients

    def unflatten(self, rows: Tensor) -> list[Tensor]:
        """Views of rows like `parameters`, as W₁, b₁, W₂ and so on.

        For sparse inputs, W₁ is stored transposed.
        """
        tensors = list(rows[..., : sum(self.lengths)].split(self.lengths, -1))
        for layer, (inputs, units) in enumerate(pairwise(self.sizes)):
            w = tensors[2 * layer]
            is_transposed = self.sparse and layer == 0
            tensors[2 * layer] = (
                w.unflatten(-1, (inputs, units)).mT if is_transposed else w.unflatten(-1, (units, inputs))
            )
        return tensors

    def as_stored(self, tensors: list[Tensor]) -> list[Tensor]:
        """W₁, b₁, W₂ and so on, each in the order that it has in a row."""
        return [tensors[0].mT, *tensors[1:]] if self.sparse else tensors
