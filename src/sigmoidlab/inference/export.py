"""A trained network for use without sigmoidlab. It takes pixels from 0 to 1, or a table's own values."""

import io
import json
import logging
import warnings
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from sigmoidlab.data.scaling import PIXELS, Scaling
from sigmoidlab.errors import UserError
from sigmoidlab.inference.model import TrainedModel
from sigmoidlab.models.activations import ACTIVATIONS
from sigmoidlab.models.dense import DenseNetwork, dense_layers
from sigmoidlab.runs.files import write_atomically


def export_weights(model: TrainedModel, path: Path) -> str:
    """Gives the Python code that loads them."""
    if not isinstance(model.network, DenseNetwork):
        raise UserError(
            "Only dense networks become an nn.Sequential. Export to .onnx, or use best.ckpt's state_dict."
        )
    plain = _sequential(model)
    if scaling := _scaling(model):  # W (x - offset) scale + b is itself a dense layer
        first = plain[0]
        assert isinstance(first, nn.Linear)
        weight = first.weight.data.double() * scaling.scale
        first.bias.data -= weight @ scaling.offset
        first.weight.data.copy_(weight)
    torch.save(dict(plain.state_dict()), buffer := io.BytesIO())
    write_atomically(path, buffer.getbuffer())
    layers = "".join(f"    nn.{layer},\n" for layer in plain)
    return (
        f"import torch\nfrom torch import nn\n\nmodel = nn.Sequential(\n{layers})\n"
        f"model.load_state_dict(torch.load({str(path)!r}))\nclasses = {model.classes!r}"
    )


def export_onnx(model: TrainedModel, path: Path) -> None:
    """From `inputs` [batch, features] to `probabilities` [batch, classes], in float32."""
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise UserError("ONNX export needs two more packages. Run: pip install onnx onnxscript")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    if isinstance(model.network, DenseNetwork):
        body = _sequential(model)
    else:
        body = nn.Sequential(
            nn.Unflatten(1, model.data["shape"]), deepcopy(model.network), _output_function(model)
        )
    whole = nn.Sequential(_Scaled(scaling), body) if (scaling := _scaling(model)) else body
    example = torch.zeros(2, torch.Size(model.data["shape"]).numel())
    with warnings.catch_warnings(action="ignore"):
        try:
            program = torch.onnx.export(
                whole.float().eval(),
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
    write_atomically(path, program.model_proto.SerializeToString())


def _scaling(model: TrainedModel) -> Scaling | None:
    """The stored one is for pixels from 0 to 255."""
    offset, scale = model.scaling.as_tensors()
    white = 1 if model.data["form"] == "table" else 255
    return None if model.scaling is PIXELS else Scaling(offset / white, scale * white)


class _Scaled(nn.Module):
    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.offset, self.scale = (nn.Parameter(part, False) for part in scaling)

    def forward(self, x: Tensor) -> Tensor:
        return Scaling(self.offset, self.scale)(x)


def _sequential(model: TrainedModel) -> nn.Sequential:
    network = model.network
    assert isinstance(network, DenseNetwork)
    if network.activation == "step":
        raise UserError("torch has no layer for the step activation. Use best.ckpt's state_dict.")
    plain = nn.Sequential(
        *dense_layers(network.sizes, ACTIVATIONS[network.activation].layer), _output_function(model)
    )
    plain.load_state_dict(network.state_dict())
    return plain


def _output_function(model: TrainedModel) -> nn.Module:
    return {"sigmoid": nn.Sigmoid(), "softmax": nn.Softmax(1), "linear": nn.Identity()}[
        model.loss.output_function
    ]
