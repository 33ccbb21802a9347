"""The multilayer perceptron and its backpropagation. With no hidden layer it is logistic regression."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from sigmoidlab.nets.activations import ACTIVATIONS
from sigmoidlab.nets.kernels import product
from sigmoidlab.nets.losses import Loss
from sigmoidlab.nets.network import Network, Weights


class Dense(Network):
    """One network for each seed, all with the layer widths `sizes`, advanced by the same matrix products."""

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str,
        seeds: Sequence[int],
        dtype: torch.dtype = torch.float32,
        device: torch.device | None = None,
        classifies: bool = True,
    ) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[activation]
        # Plain tensors: no autograd is at work here.
        self.weights: list[Tensor] = []  # W: [trials, outputs, inputs]
        self.biases: list[Tensor] = []  # b: [trials, outputs, 1]
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
            gain = self.activation.gain if 0 < layer < len(sizes) - 2 else 1.0
            matrices = [nn.init.xavier_uniform_(torch.empty(outputs, inputs), gain, g) for g in generators]
            self.weights.append(torch.stack(matrices).to(device, dtype))
            self.biases.append(torch.zeros(len(seeds), outputs, 1, dtype=dtype, device=device))
        if classifies:
            # Each output starts at σ(b) = 1 / classes. From 1/2, the first steps would saturate the
            # hidden units just to bring all outputs down.
            self.biases[-1].fill_(-math.log(max(1, sizes[-1] - 1)))

    def feed_forward(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each layer's input, and the last layer's Z. The loss applies the last σ."""
        inputs = [x]
        for w, b in zip(self.weights[:-1], self.biases, strict=False):
            inputs.append(self.activation.apply_(product(w, inputs[-1]).add_(b)))  # A = σ(W X + b)
        return inputs, product(self.weights[-1], inputs[-1]).add_(self.biases[-1])

    def forward(self, x: Tensor) -> Tensor:
        return self.feed_forward(x)[1]

    def backpropagate(self, x: Tensor, y: Tensor, loss: Loss) -> tuple[Tensor, list[Tensor]]:
        inputs, logits = self.feed_forward(x)
        delta = loss.delta(loss.output(logits), y).div_(x.shape[2])  # δ / r, so that sums are means
        weight_gradients: list[Tensor] = []
        bias_gradients: list[Tensor] = []
        for layer in reversed(range(len(inputs))):
            weight_gradients.insert(0, product(delta, inputs[layer].mT))  # ∂C/∂W = δ Xᵀ / r
            bias_gradients.insert(0, delta.sum(2, keepdim=True))  # ∂C/∂b = the row means of δ
            if layer > 0:
                error = product(self.weights[layer].mT, delta)  # ∂C/∂A = Wᵀ δ
                delta = self.activation.times_slope(error, inputs[layer])  # δ = ∂C/∂A ⊙ σ'(Z)
        return logits, weight_gradients + bias_gradients

    def stacked_parameters(self) -> list[Tensor]:
        return self.weights + self.biases

    def weights_of(self, trial: int) -> Weights:
        """Named as in `nn.Sequential(Linear, σ, Linear, σ, ...)`."""
        weights = {}
        for layer, (w, b) in enumerate(zip(self.weights, self.biases, strict=True)):
            weights[f"{2 * layer}.weight"] = w[trial]
            weights[f"{2 * layer}.bias"] = b[trial, :, 0]
        return weights

    def load_weights(self, trial: int, weights: Weights) -> None:
        for name, view in self.weights_of(trial).items():
            view.copy_(weights[name])

    def layers(self) -> list[tuple[str, int]]:
        shapes = [w.shape[1:] for w in self.weights]
        return [(f"dense {inputs} -> {outputs}", outputs * inputs + outputs) for outputs, inputs in shapes]
