"""What earlier releases stored, brought into today's form as it is read. The files stay as they are."""

import math
from copy import deepcopy
from typing import Any

from sigmoidlab.config.keys import Config
from sigmoidlab.config.settings import MODEL_KEYS, READER_KEYS

_TORCH_NAMES = {"mean": "exp_avg", "square": "exp_avg_sq", "velocity": "momentum_buffer"}


def migrate_config(config: Config) -> Config:
    """Format 1 is known by its lack of `engine`. It let keys pass that did nothing."""
    if "engine" in config or not all(isinstance(config.get(k), dict) for k in ("data", "model", "trainer")):
        return config
    config = deepcopy(config)
    data, model, trainer = config["data"], config["model"], config["trainer"]
    if not model.get("_target_") and model.get("name") in MODEL_KEYS:
        hidden = model.get("hidden", [])
        if model["name"] == "logreg" and hidden:  # it was an MLP with one hidden layer for each size
            model |= {"name": "mlp", "hidden": [hidden] if isinstance(hidden, int) else hidden}
        whole = {"hidden": [], "activation": "sigmoid", "dropout": 0.0, "code": 32} | model
        whole |= {"first_weights": "xavier", "one_output": False}
        config["model"] = {k: v for k, v in whole.items() if k == "name" or k in MODEL_KEYS[model["name"]]}
    config["data"] = {
        k: v for k, v in data.items() if READER_KEYS.get(k, data.get("name")) == data.get("name")
    }
    config["data"]["format"] = 1
    if not config.get("logger", {}).get("_target_"):
        config["logger"] = {"_target_": None}
    if trainer.get("devices") == 1:  # a sweep took every GPU
        trainer["devices"] = "auto"
    if model.get("_target_") or model.get("name") == "lstm" or config["logger"]["_target_"]:
        trainer["cuda_graph"] = False
    monitor = "mse" if model.get("name") == "autoencoder" and not model.get("_target_") else "accuracy"
    added: Config = {
        "engine": "auto",
        "recipe": "usual",
        "monitor": monitor,
        "name": None,
        "init": None,
        "callbacks": {},
        "metrics": {},
    }
    return added | config


def migrate_description(data: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored a table's features, which were all numbers, and its label's place among them."""
    if "label_at" not in data:
        return data
    data, at = dict(data), data["label_at"]
    names = list(data.get("features") or (k + (k >= at) for k in range(math.prod(data["shape"]))))
    columns = [{"name": name, "role": "number"} for name in names]
    columns.insert(data.pop("label_at"), {"name": data.get("label", at), "role": "label"})
    return data | {"header": "features" in data, "columns": columns}


def migrate_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
    if checkpoint["format"] > 1:
        return checkpoint
    config = migrate_config(checkpoint["config"])
    checkpoint = checkpoint | {"config": config, "data": migrate_description(checkpoint["data"])}
    if checkpoint["data"]["form"] == "table":  # it cut no values
        endless = checkpoint["scaling"]["offset"] + math.inf
        checkpoint["scaling"] = checkpoint["scaling"] | {"low": -endless, "high": endless}
    if checkpoint.get("optimizer"):
        is_dense = not config["model"].get("_target_") and config["model"]["name"] != "lstm"
        checkpoint["optimizer"] = {"state": _torch_state(checkpoint["optimizer"], is_dense)}
    return checkpoint


def _torch_state(stored: dict[str, Any], is_dense: bool) -> dict[int, dict[str, Any]]:
    """From `mean.3` and the like to torch.optim's names.

    A dense network had its weights before its biases.
    """
    buffers = {tuple(key.split(".")): tensor for key, tensor in stored.items() if key != "steps"}
    layers = len({number for _, number in buffers}) // 2
    state: dict[int, dict[str, Any]] = {}
    for (name, number), tensor in buffers.items():
        place = 2 * (int(number) % layers) + int(number) // layers if is_dense else int(number)
        step = {"step": stored["steps"].reshape(()).clone()} if "steps" in stored else {}
        state.setdefault(place, step)[_TORCH_NAMES[name]] = tensor
    return state
