import csv
import os
import shlex
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

ROOT = Path(__file__).resolve().parents[1]
TRAIN = [sys.executable, str(ROOT / "train.py")]
SIGMOIDLAB = [str(Path(sys.executable).with_name("sigmoidlab"))]
SMALL = ("data=mnist_5k", "trainer.accelerator=cpu", "trainer.max_epochs=2", "model.hidden=12")
ACTIVATIONS = {"sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU, "identity": nn.Identity}


def command(*words, program=TRAIN, **options):
    return subprocess.run(
        [*program, *map(str, words)], capture_output=True, text=True, timeout=170, **options
    )


def start(*words, program=TRAIN):
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*program, *map(str, words)], env=environment, start_new_session=True, **pipes)


def wait_for(condition, process=None, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.005)
    return found


def checkpoint(folder, name="last"):
    return torch.load(Path(folder, f"{name}.ckpt"), weights_only=True)


def assert_same_weights(folder, other, tolerance=0.0, name="last"):
    weights = (checkpoint(path, name)["state_dict"] for path in (folder, other))
    torch.testing.assert_close(*weights, rtol=0, atol=tolerance)


def table(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def events(folder):
    folder = next(Path(folder).glob("(*)"), folder)
    return EventAccumulator(str(folder), size_guidance={"scalars": 0}, purge_orphaned_data=False).Reload()


def curve(folder, tag):
    return [(event.step, event.value) for event in events(folder).Scalars(tag)]


def sequential(sizes, activation="sigmoid"):
    layers = [module for pair in pairwise(sizes) for module in (nn.Linear(*pair), ACTIVATIONS[activation]())]
    return nn.Sequential(*layers[:-1])


def reference_loss(name, logits, labels):
    """torch's own losses, summed over outputs and averaged over samples."""
    targets = nn.functional.one_hot(labels, logits.shape[1]).to(logits.dtype)
    if name == "cross_entropy":
        return nn.functional.cross_entropy(logits, labels)
    pointwise = nn.functional.binary_cross_entropy if name == "bce" else nn.functional.mse_loss
    return pointwise(logits.sigmoid(), targets, reduction="sum") / len(labels)


def idx_bytes(array):
    sizes = b"".join(size.to_bytes(4) for size in array.shape)
    return bytes([0, 0, 8, array.ndim]) + sizes + array.astype("u1").tobytes()


class Crash(BaseException):
    """As sudden as a kill: nothing is saved on the way out."""


def retype(printed):
    """The words of a printed training command, as a shell would pass them."""
    return shlex.split(printed)[2:]
