"""Defaults for small data. They were chosen by cross-validation on small public tables."""

import math

from sigmoidlab.config.keys import Config, changed, flatten
from sigmoidlab.config.settings import Data, checked

_MOST_PICTURES = 5_000  # in a small folder
_STEPS = 2_000
# What leaves L-BFGS free to take its one long step.
_BESIDE_LBFGS = {
    "max_epochs",
    "accelerator",
    "devices",
    "threads",
    "enable_progress_bar",
    "log_every_n_steps",
}


def with_recipe(config: Config, given: set[str]) -> Config:
    """Decides `recipe: auto`. A recipe changes no key that the command or a config file has `given`."""
    model = config["model"]
    is_dense_classifier = model.get("name") in ("mlp", "logreg") and not model.get("_target_")
    if not config["data"].get("path") or not is_dense_classifier or config.get("init"):
        return config | {"recipe": "usual"}
    from sigmoidlab.data.sources import load_dataset  # the built-in datasets are spared these imports

    dataset = load_dataset(checked(Data, "data.", config["data"]))
    samples, is_table = len(dataset.labels), not dataset.is_pictures
    # Accuracy moves in coarse steps on a few samples, and likes a network that never names a rare class.
    values: Config = {"monitor": "loss"}
    if not is_table and samples > _MOST_PICTURES:
        is_uneven = max(dataset.counts) > 10 * min(dataset.counts)
        return changed(config, {"recipe": "usual"} | (values if is_uneven and "monitor" not in given else {}))

    values["loss"] = "cross_entropy"
    if is_table and model["name"] == "logreg" and not any(map(_rules_out_lbfgs, given)):
        # scikit-learn's penalty, fading where there are rows enough for the textbook's plain fit.
        l2 = min(1.0, max(300, 20 * dataset.shape[0]) / samples) ** 2
        config = config | {"optimizer": {"name": "lbfgs", "iterations": 500, "l2": float(f"{l2:.2g}")}}
        values |= {"data.batch_size": "all", "trainer.max_epochs": 1}
    else:
        batch_size = min(128, max(32, samples // 16))
        epochs = max(10, math.ceil(_STEPS / math.ceil(0.8 * samples / batch_size)))
        values |= {"data.batch_size": batch_size, "trainer.max_epochs": epochs}
        if config["optimizer"].get("name") == "adamw":
            values |= {"optimizer.lr": 0.005, "optimizer.weight_decay": round(min(0.2, 30 / samples), 3)}
        if is_table and model["name"] == "mlp":
            values["model.first_weights"] = "steep"
    known = dict(flatten(config))
    return changed(
        config, {k: v for k, v in values.items() if k in known and k not in given} | {"recipe": "small"}
    )


def _rules_out_lbfgs(key: str) -> bool:
    group, _, name = key.partition(".")
    return (
        group in ("optimizer", "schedule", "engine", "callbacks")
        or key == "data.batch_size"
        or (group == "trainer" and name not in _BESIDE_LBFGS)
    )
