"""Reading users' files."""

import tempfile
from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps

from benchmarks.measure import Timing, compare, interleaved, python, timed
from sigmoidlab import settings
from sigmoidlab.data.sources import load_dataset

MAIN = "from sigmoidlab.cli.main import main; main()"


def whole(*arguments):
    seconds, megabytes, _ = python(*arguments)
    return Timing(seconds, 0, megabytes)


def inputs(rounds):
    digits = load_dataset(settings.Data("mnist"))
    with tempfile.TemporaryDirectory() as scratch:
        run, plain, moved, table = (Path(scratch, name) for name in ("run", "plain", "moved", "digits.csv"))
        python("train.py", "trainer.max_epochs=1", f"hydra.run.dir={run}")
        plain.mkdir()
        moved.mkdir()
        for number, pixels in enumerate(digits.samples[-10_000:]):
            (picture := Image.fromarray(pixels.reshape(28, 28))).save(plain / f"{number}.png")
            ImageOps.invert(ImageOps.expand(picture.resize((42, 42)), (2, 17, 20, 5))).save(
                moved / f"{number}.png"
            )
        contenders = {
            "predict, one picture": lambda: whole("-c", MAIN, "predict", run, moved / "0.png"),
            "import torch": lambda: whole("-c", "import torch"),
            "predict, 10,000 PNGs in MNIST's form": lambda: whole("-c", MAIN, "predict", run, plain),
            "predict, 10,000 PNGs of 64 by 64 to prepare": lambda: whole("-c", MAIN, "predict", run, moved),
        }
        compare("Whole command", interleaved(contenders, rounds), "command")

        frame = pd.DataFrame(digits.samples[:60_000], columns=[f"pixel{k}" for k in range(784)])
        frame.insert(0, "label", digits.labels[:60_000])
        frame.to_csv(table, index=False)
        contenders = {
            "data=csv, with its split": lambda: timed(
                lambda: load_dataset(settings.Data("csv", path=str(table)))
            ),
            "pandas.read_csv": lambda: timed(lambda: pd.read_csv(table)),
        }
        compare("A table of 60,000 digits", interleaved(contenders, rounds), "command")
