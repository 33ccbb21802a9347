"""A trained network for use without sigmoidlab. It takes what `TrainedModel.encode` gives."""

import inspect
import io
import json
import logging
import math
import warnings
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import nn

from sigmoidlab.data.scaling import PIXELS
from sigmoidlab.data.schema import input_names
from sigmoidlab.errors import UserError
from sigmoidlab.inference.model import TrainedModel
from sigmoidlab.models.activations import ACTIVATIONS
from sigmoidlab.models.dense import DenseNetwork, dense_layers
from sigmoidlab.runs.files import write_atomically


class Scale(nn.Module):
    """Cuts wild values back, standardises in float64, and puts the mean in each gap."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.limits = nn.Buffer(torch.zeros(4, features, dtype=torch.float64))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        offset, scale, low, high = self.limits
        scaled = (x.double().maximum(low).minimum(high) - offset) * scale
        return torch.where(x.isnan(), 0, scaled.float())


class Normalise(nn.Module):
    """From the logits of sigmoid outputs to probabilities that sum to 1."""

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        return (-nn.functional.softplus(-z)).softmax(1)


def export_weights(model: TrainedModel, path: Path) -> str:
    """Gives the Python code that loads them."""
    if not isinstance(model.network, DenseNetwork):
        raise UserError(
            "Only dense networks become an nn.Sequential. Export to .onnx, or use best.ckpt's state_dict."
        )
    plain = _sequential(model)
    torch.save(dict(plain.state_dict()), buffer := io.BytesIO())
    write_atomically(path, buffer.getbuffer())
    own = {Scale: f"Scale({model.network.sizes[0]})", Normalise: "Normalise()"}
    classes = "".join(f"\n{inspect.getsource(type(layer))}\n" for layer in plain if type(layer) in own)
    layers = "".join(f"    {own.get(type(layer), f'nn.{layer}')},\n" for layer in plain)
    features = f"\nfeatures = {input_names(model.data)!r}" if model.data["form"] == "table" else ""
    return (
        f"import torch\nfrom torch import nn\n{classes}\nmodel = nn.Sequential(\n{layers})\n"
        f"model.load_state_dict(torch.load({str(path)!r}))\nclasses = {model.classes!r}{features}"
    )


def export_onnx(model: TrainedModel, path: Path) -> None:
    """From `inputs` [batch, features] to `probabilities` [batch, classes]."""
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise UserError("ONNX export needs two more packages. Run: pip install onnx onnxscript")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    shape = model.data["shape"]
    whole = (
        _sequential(model)
        if isinstance(model.network, DenseNetwork)
        else _between_ends(model, [nn.Unflatten(1, shape), deepcopy(model.network).float()])
    )
    example = torch.zeros(2, math.prod(shape), dtype=getattr(torch, model.export_dtype))
    with warnings.catch_warnings(action="ignore"):
        try:
            program = torch.onnx.export(
                whole.eval(),
                (example,),
                input_names=["inputs"],
                output_names=["probabilities"],
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise UserError(
                f"torch cannot export this module: {error.__cause__}\nUse best.ckpt's state_dict."
            ) from None
    assert program
    program.model.metadata_props["classes"] = json.dumps(model.classes)
    if model.data["form"] == "table":
        program.model.metadata_props["features"] = json.dumps(input_names(model.data))
    write_atomically(path, program.model_proto.SerializeToString())


def _sequential(model: TrainedModel) -> nn.Sequential:
    network = model.network
    assert isinstance(network, DenseNetwork)
    if network.activation == "step":
        raise UserError("torch has no layer for the step activation. Use best.ckpt's state_dict.")
    plain = nn.Sequential(*dense_layers(network.sizes, ACTIVATIONS[network.activation].layer))
    plain.load_state_dict(network.state_dict())
    return _between_ends(model, [*plain, *[nn.ZeroPad1d((1, 0))] * network.has_one_output])


def _between_ends(model: TrainedModel, layers: list[nn.Module]) -> nn.Sequential:
    """With the scaling before them, and the output function after."""
    if model.scaling is not PIXELS:
        offset, scale, low, high = model.scaling
        white = 1 if model.data["form"] == "table" else 255  # the stored scaling is for pixels up to 255
        limits = (
            offset / white,
            scale * white,
            -np.inf if low is None else low,
            np.inf if high is None else high,
        )
        layers = [first := Scale(math.prod(model.data["shape"])), *layers]
        for row, values in zip(first.limits, limits, strict=True):
            row.copy_(torch.as_tensor(values))
    sigmoid = nn.Sigmoid() if model.rebuilds else Normalise()
    ends = {"sigmoid": sigmoid, "softmax": nn.Softmax(1), "linear": nn.Identity()}
    return nn.Sequential(*layers, ends[model.loss.output_function])
