"""Looking inside a dense network: where the gradient fades, and where units have stopped responding."""

import torch
from torch import Tensor

from sigmoidlab.nets.activations import ACTIVATIONS
from sigmoidlab.nets.dense import Dense
from sigmoidlab.nets.losses import Loss


def look_inside(network: Dense, x: Tensor, y: Tensor, loss: Loss) -> list[dict[str, float]]:
    """For each trial, values by TensorBoard tag. Layers count from 1."""
    inputs, logits = network.feed_forward(x)
    saturated = [network.activation.is_saturated(a) for a in inputs[1:]]
    if loss.has_sigmoid:
        saturated.append(ACTIVATIONS["sigmoid"].is_saturated(loss.output(logits)))
    values = {f"saturated/layer{k}": units.to(x.dtype).mean((1, 2)) for k, units in enumerate(saturated, 1)}
    gradients = network.backpropagate(x, y, loss)[1][: len(inputs)]
    values |= {f"gradient_norm/layer{k}": g.flatten(1).norm(dim=1) for k, g in enumerate(gradients, 1)}
    return [dict(zip(values, trial, strict=True)) for trial in torch.stack(list(values.values()), 1).tolist()]
