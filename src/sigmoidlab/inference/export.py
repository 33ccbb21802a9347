"""A trained network for use without sigmoidlab. It takes pixels from 0 to 1, or a table's own values."""

import io
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from sigmoidlab.errors import UserError
from sigmoidlab.inference.model import TrainedModel
from sigmoidlab.nets.dense import Dense
from sigmoidlab.nets.losses import LINEAR_MSE
from sigmoidlab.nets.wrapped import Wrapped
from sigmoidlab.runs.files import write_atomically
from sigmoidlab.settings import Model

_MODULES = {"sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU, "identity": nn.Identity}


def export_weights(model: TrainedModel, path: Path) -> str:
    """Gives the Python code that loads them."""
    if not isinstance(model.network, Dense):
        raise UserError(
            "Only dense networks become an nn.Sequential. Export to .onnx, or use best.ckpt's state_dict."
        )
    plain = _sequential(model)
    if scaling := _scaling(model):  # W (x - offset) scale + b is itself a dense layer
        first = plain[0]
        assert isinstance(first, nn.Linear)
        weight = first.weight.data.double() * scaling["scale"]
        first.bias.data -= weight @ scaling["offset"]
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
    if isinstance(model.network, Wrapped):
        body = nn.Sequential(
            nn.Unflatten(1, model.network.shape), model.network.module, _output_function(model)
        )
    else:
        body = _sequential(model)
    whole = nn.Sequential(_Scaling(**scaling), body) if (scaling := _scaling(model)) else body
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


def _scaling(model: TrainedModel) -> dict[str, Tensor] | None:
    """The stored one is for pixels from 0 to 255."""
    if model.scaling is None or model.data["form"] == "table":
        return model.scaling
    return {"offset": model.scaling["offset"] / 255, "scale": model.scaling["scale"] * 255}


class _Scaling(nn.Module):
    def __init__(self, offset: Tensor, scale: Tensor) -> None:
        super().__init__()
        self.offset, self.scale = nn.Parameter(offset, False), nn.Parameter(scale, False)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.offset) * self.scale


def _sequential(model: TrainedModel) -> nn.Sequential:
    assert isinstance(model.network, Dense) and isinstance(model.settings.model, Model)
    if model.settings.model.activation not in _MODULES:
        raise UserError("torch has no layer for the step activation. Use best.ckpt's state_dict.")
    layers: list[nn.Module] = []
    for w in model.network.weights:
        layers += [nn.Linear(w.shape[2], w.shape[1]), _MODULES[model.settings.model.activation]()]
    plain = nn.Sequential(*layers[:-1], _output_function(model))
    plain.load_state_dict(model.network.weights_of(0))
    return plain


def _output_function(model: TrainedModel) -> nn.Module:
    if model.loss is LINEAR_MSE:
        return nn.Identity()
    return nn.Sigmoid() if model.loss.has_sigmoid else nn.Softmax(1)
