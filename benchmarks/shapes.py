"""Shapes that nothing was tuned to, on random data, each beside the plain loop.

`python -m benchmarks.shapes NAME` prints the plain loop's seconds for an epoch. SHAPE=WORD keeps to the
shapes with that word in their names.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.measure import ours, python, release
from benchmarks.peers import plain_epoch, seconds_each, sequential

EPOCHS = 4


class Shape(NamedTuple):
    rows: int = 20_000
    sample: tuple[int, ...] = (28, 28)
    classes: int = 10
    hidden: tuple[int, ...] = (128, 128)
    batch: int = 128
    model: str = "mlp"


SHAPES = {
    "Fashion-MNIST's shape": Shape(rows=68_750),
    "batch 16": Shape(batch=16),
    "batch 1,024": Shape(rows=60_000, batch=1024),
    "width 16": Shape(rows=60_000, hidden=(16, 16)),
    "width 2,048": Shape(rows=6_000, hidden=(2048, 2048)),
    "five hidden layers": Shape(hidden=(128,) * 5),
    "100 classes": Shape(classes=100),
    "64 by 64 pictures": Shape(sample=(64, 64)),
    "10 features, 60,000 rows": Shape(rows=60_000, sample=(10,)),
    "10 features, 600,000 rows": Shape(rows=600_000, sample=(10,)),
    "logistic regression": Shape(rows=60_000, hidden=(), model="logreg"),
    "autoencoder": Shape(hidden=(256, 32, 256), model="autoencoder"),
    "LSTM": Shape(rows=6_000, hidden=(128,), model="lstm"),
}


def arrays(shape):
    random = np.random.default_rng(0)
    return random.integers(0, 256, (shape.rows, *shape.sample), np.uint8), np.arange(
        shape.rows
    ) % shape.classes


def shapes(rounds):
    print(
        "\n| One epoch | Ours, with validation, logs and checkpoints | Plain loop, "
        "bare | Times ours | Last release | Times ours |"
    )
    print("|---" * 6 + "|")
    for name, shape in SHAPES.items():
        if os.environ.get("SHAPE", "") not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            for kind, array in zip(("images", "labels"), arrays(shape), strict=True):
                header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
                Path(folder, kind).write_bytes(header + array.astype(np.uint8).tobytes())
            words = [
                "data=idx",
                f"data.path={folder}",
                f"data.batch_size={shape.batch}",
                f"model={shape.model}",
            ]
            words += [f"model.hidden={list(shape.hidden)}"] * (shape.model == "mlp")
            words.append(f"trainer.max_epochs={EPOCHS}")
            rows = [
                (
                    ours(*words).epoch,
                    float(python("-m", __spec__.name, name)[2].split()[-1]),
                    ours(*words, root=release()).epoch,
                )
                for _ in range(rounds)
            ]
        own, *others = np.array(rows).T
        cells = (f"{median(other):.3g} | {median(other) / median(own):.2f} |" for other in others)
        print(f"| {name} | {median(own):.3g} |", *cells, flush=True)


def plain_seconds(shape):
    from sigmoidlab.models.lstm import RowLSTM

    x, labels = (array[: shape.rows * 8 // 10] for array in arrays(shape))  # our training part
    x = x.reshape(len(x), -1).astype(np.float32) / 255
    if shape.model == "lstm":
        model, x = RowLSTM((1, *shape.sample), shape.hidden, shape.classes), x.reshape(-1, 1, *shape.sample)
    else:
        model = sequential(
            (x.shape[1], *shape.hidden, x.shape[1] if shape.model == "autoencoder" else shape.classes)
        )
    loss = {"mlp": "bce", "autoencoder": "rebuild"}.get(shape.model, "cross_entropy")
    return seconds_each(plain_epoch(model, x, labels, shape.batch, loss), EPOCHS - 1)


if __name__ == "__main__":
    print(plain_seconds(SHAPES[sys.argv[1]]))
