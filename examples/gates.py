"""McCulloch-Pitts neurons as logic gates, with weights set by hand."""

import torch

from sigmoidlab.nets.dense import Dense

X = torch.tensor([[[0.0, 0, 1, 1], [0, 1, 0, 1]]])  # the four cases, as columns
GATES = {  # each layer's W and b
    "AND": [([[1, 1]], [-1.5])],
    "OR": [([[1, 1]], [-0.5])],
    "NAND": [([[-1, -1]], [1.5])],
    # No single line separates XOR's cases. It is the AND of an OR and a NAND.
    "XOR": [([[1, 1], [-1, -1]], [-0.5, 1.5]), ([[1, 1]], [-1.5])],
}

print("x     00 01 10 11")
for name, layers in GATES.items():
    network = Dense([2, *(len(b) for _, b in layers)], "step", seeds=[0])
    for layer, (w, b) in enumerate(layers):
        network.weights[layer][0] = torch.tensor(w)
        network.biases[layer][0, :, 0] = torch.tensor(b)
    fired = network.activation.apply_(network(X))
    print(f"{name:4}", *(f"{value:2.0f}" for value in fired.flatten()))
