"""The commands that read users' files."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from scipy.io import wavfile

from benchmarks.measure import Timing, compare, interleaved, python, timed
from sigmoidlab.config import settings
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


def commands(rounds):
    """Each at its usual size and at ten times that, which shows whether a cost grows faster than its work."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        run, out = Path(scratch, "run"), ("--output", Path(scratch, "out"), "--overwrite")
        python("train.py", "trainer.max_epochs=1", f"hydra.run.dir={run}")
        digits, sized = load_dataset(settings.Data("mnist")), {}
        for scale in (1, 10):
            sound, table, sweep = (Path(scratch, f"{scale}{suffix}") for suffix in (".wav", ".csv", "sweep"))
            voices = random.laplace(size=(60 * 44_100 * scale, 2)) @ [[1, 0.5], [0.4, 1]]
            wavfile.write(sound, 44_100, (voices * 1000).astype(np.int16))
            rows = slice(6_000 * scale)
            pd.DataFrame(digits.samples[rows]).assign(label=digits.labels[rows]).to_csv(table, index=False)
            small = (
                "data=mnist_5k",
                "model.hidden=8",
                "trainer.max_epochs=3",
                "trainer.limit_train_batches=1",
            )
            python("train.py", "-m", *small, f"seed=range({26 * scale})", f"hydra.sweep.dir={sweep}")
            sized[scale] = {
                "separate: 1 minute of stereo": ("separate", sound, *out),
                "predict: 6,000 rows": ("predict", run, table),
                "evaluate: 6,000 rows": ("evaluate", run, table),
                "embed lle: 2,000 digits": ("embed", "lle", "--samples", 2_000 * scale, *out),
                "embed RUN: 5,000 digits": ("embed", run, "--samples", 5_000 * scale, *out),
                "report: a sweep of 26": ("report", sweep),
                "list: 26 runs": ("list", sweep),
            }
        sized[1] |= {
            "report: a run": ("report", run),
            "export: ONNX": ("export", run, "--overwrite", "--output", f"{run}.onnx"),
        }
        print("\n| Command | Seconds | At ten times the size |\n|---|---|---|")
        for name in sized[1]:
            cells = [
                f"{median(python('-c', MAIN, *words[name])[0] for _ in range(rounds)):.1f}"
                if name in words
                else ""
                for words in sized.values()
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
