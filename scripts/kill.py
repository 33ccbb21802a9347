"""Stops runs, sweeps and searches at random moments, resumes them, and compares each with one left alone.

python scripts/kill.py [MOMENTS]
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import count, cycle
from pathlib import Path

import torch

from sigmoidlab.runs.folder import Run

ROOT = Path(__file__).resolve().parents[1]
TRAIN = [sys.executable, str(ROOT / "train.py")]
SMALL = ["data=mnist_5k", "trainer.accelerator=cpu"]
GRID = ["-m", "model.hidden=16,32", "optimizer.lr=0.01,0.03,1e6", "seed=0,1"]
KINDS = {
    "run": ["trainer.max_epochs=150", "data.augment=0.5"],
    "run, plain": ["trainer.max_epochs=50", "model.dropout=0.1", "data.augment=0.5"],
    "sweep": [*GRID, "trainer.max_epochs=60", "early_stopping.patience=25"],
    "sweep, plain": [*GRID, "trainer.max_epochs=12", "engine=plain"],
    "sweep, table": [
        "-m",
        "data=csv",
        f"data.path={ROOT}/examples/sleep.csv",
        "model=mlp,logreg",
        "data.fold=range(5)",
    ],
    "search": [
        "search=hidden_lr",
        "search.trials=16",
        "search.keep=0.4",
        "model.hidden=16,32",
        "trainer.max_epochs=30",
    ],
}


def launch(kind, folder):
    """Resumes if there is anything to resume."""
    begun = (folder / ("sweep.json" if not kind.startswith("run") else ".hydra/config.yaml")).exists()
    place = f"hydra.{'run' if kind.startswith('run') else 'sweep'}.dir='{folder}'"
    words = [f"resume='{folder}'"] if begun else [*SMALL, *KINDS[kind], place]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([*TRAIN, *words], cwd=folder.parent, start_new_session=True, text=True, **pipes)


def outcome(folder):
    """Everything in the folder that does not hold a time."""
    found = {path.relative_to(folder): path.read_text() for path in folder.rglob("*.csv")}
    for path in folder.rglob("*.ckpt"):
        weights = torch.load(path, weights_only=True)["state_dict"]
        found[path.relative_to(folder)] = [tensor.numpy().tobytes() for tensor in weights.values()]
    for path in folder.rglob("results.json"):
        found[path.relative_to(folder)] = Run(path.parent).results | {"seconds": 0, "git_commit": 0}
    return found


def main(moments):
    chance, numbers, stops = random.Random(0), count(), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        references = {}
        for kind in KINDS:
            start = time.perf_counter()
            launch(kind, folder := Path(scratch, str(next(numbers)))).communicate()
            references[kind] = outcome(folder), time.perf_counter() - start
        for kind in cycle(KINDS):
            if stops.total() >= moments:
                break
            (expected, seconds), folder = references[kind], Path(scratch, f"é {next(numbers)}")
            while True:
                process = launch(kind, folder)
                try:
                    output, _ = process.communicate(timeout=chance.uniform(0.3, 0.85) * seconds)
                except subprocess.TimeoutExpired:
                    number = chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
                    # Ctrl-C reaches the whole group. The others may reach the workers too, or not.
                    to_group = number == signal.SIGINT or chance.random() < 0.5
                    (os.killpg if to_group else os.kill)(process.pid, number)
                    stops[kind, number.name] += 1
                    output, _ = process.communicate(timeout=60)
                if "Traceback" in output or process.returncode == 1:
                    sys.exit(f"A {kind} ended badly:\n{output}")
                if process.returncode == 0:
                    break
            if (got := outcome(folder)) != expected:
                names = [str(name) for name in got | expected if got.get(name) != expected.get(name)]
                sys.exit(f"A {kind} differs in {names}")
    print(f"{stops.total()} stops, and every result as if left alone: {dict(stops)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
