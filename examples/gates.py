"""McCulloch-Pitts neurons as logic gates, with weights set by hand."""

import torch

from sigmoidlab import MLP
from sigmoidlab.models.activations import Step

X = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]])  # the four cases
GATES = {  # each layer's W and b
    "AND": [([[1, 1]], [-1.5])],
    "OR": [([[1, 1]], [-0.5])],
    "NAND": [([[-1, -1]], [1.5])],
    # No single line separates XOR's cases. It is the AND of an OR and a NAND.
    "XOR": [([[1, 1], [-1, -1]], [-0.5, 1.5]), ([[1, 1]], [-1.5])],
}

if __name__ == "__main__":
    print("x     00 01 10 11")
    for name, layers in GATES.items():
        network = MLP(2, [len(b) for _, b in layers[:-1]], 1, activation="step").requires_grad_(False)
        for linear, (w, b) in zip(network.linears, layers, strict=True):
            linear.weight[:], linear.bias[:] = torch.tensor(w), torch.tensor(b)
        fired = Step()(network(X))
        print(f"{name:4}", *(f"{value:2.0f}" for value in fired.flatten()))
