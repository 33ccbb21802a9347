"""The written-out gradients of the default network, beside autograd's."""

import torch
from torch.nn.utils import parameters_to_vector

from sigmoidlab import MLP
from sigmoidlab.stack.network import StackedNetwork

torch.manual_seed(0)
mlp = MLP(784, 128, 10).double()
x = torch.rand(32, 784, dtype=torch.float64)
y = torch.eye(10, dtype=torch.float64)[torch.randint(10, (32,))]

(mlp(x).sigmoid() - y).square().sum(1).mean().backward()

network = StackedNetwork(parameters_to_vector(mlp.parameters()).detach(), mlp.sizes, "sigmoid")
_, written_out = network.backpropagate(x, y, "mse")

for layer, (linear, gradient) in enumerate(zip(mlp.linears, written_out[::2], strict=True), 1):
    agree = torch.allclose(gradient, linear.weight.grad, rtol=0, atol=1e-14)
    print(
        f"layer {layer}: dC/dW is {len(gradient)} by {gradient.shape[1]}; within 1e-14 of autograd: {agree}"
    )
