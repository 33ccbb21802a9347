"""The written-out gradients of the default network, beside autograd's."""

import torch

from sigmoidlab.nets.dense import Dense
from sigmoidlab.nets.losses import LOSSES

torch.manual_seed(0)
network = Dense([784, 128, 128, 10], "sigmoid", seeds=[0], dtype=torch.float64)
x = torch.rand(1, 784, 32, dtype=torch.float64)
y = torch.eye(10, dtype=torch.float64)[None, :, torch.randint(10, (32,))]
_, written_out = network.backpropagate(x, y, LOSSES["mse"])

weights = [w.clone().requires_grad_() for w in network.weights]
a = x
for w, b in zip(weights, network.biases, strict=True):
    a = torch.sigmoid(w @ a + b)
(a - y).square().sum(1).mean().backward()

for layer, (w, gradient) in enumerate(zip(weights, written_out, strict=False), 1):
    agree = torch.allclose(gradient, w.grad, rtol=0, atol=1e-14)
    print(f"layer {layer}: dC/dW is {w.shape[1]} by {w.shape[2]}; within 1e-14 of autograd: {agree}")
