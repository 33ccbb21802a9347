"""Timing whole processes, and printing the comparisons."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from sigmoidlab.runs.sweep_folder import Sweep

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "0a2bd64"


class Timing(NamedTuple):
    command: float  # seconds, from start to exit
    epoch: float  # seconds for one trial's epoch
    megabytes: float
    accuracy: float = 0.0  # the best on validation


@cache
def release():
    """A copy of the last release, from this checkout's history."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def python(*arguments, root=ROOT):
    """Runs Python to its end, and gives its seconds, its peak megabytes with its workers, and its output."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root / "src")},
            stdout=output,
            stderr=output,
        )
        peaks, ended = [], threading.Event()

        def watch():
            while not ended.wait(2):
                with suppress(psutil.Error):  # shared pages count once
                    peaks.append(
                        process.memory_info().rss + sum(c.memory_full_info().uss for c in process.children())
                    )

        threading.Thread(target=watch).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        ended.set()
        output.seek(0)
        if status:
            sys.exit(f"{arguments} failed:\n{output.read()[-2000:]}")
        return seconds, max([usage.ru_maxrss * 1024, *peaks]) / 2**20, output.read()


def timed(function):
    """A call in this process."""
    start = time.perf_counter()
    function()
    return Timing(time.perf_counter() - start, 0, 0)


def peer(name, epochs=5, trials=1):
    seconds, megabytes, output = python("-m", "benchmarks.peers", name, epochs, trials)
    return Timing(seconds, float(output.split()[-1]), megabytes)


def ours(*overrides, root=ROOT):
    """The real command. Its epoch includes validation, logging and checkpoints."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, megabytes, _ = python("train.py", *overrides, f"hydra.run.dir={folder}", root=root)
        results = json.loads(Path(folder, "results.json").read_text())
    return Timing(
        seconds, results["seconds"]["fit"] / results["epochs"], megabytes, results["val"].get("accuracy", 0)
    )


def swept(*overrides, root=ROOT):
    """The real command. Its epoch is the sweep's training time, with all logging, over all trials' epochs."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, megabytes, _ = python("train.py", "-m", *overrides, f"hydra.sweep.dir={folder}", root=root)
        sweep = Sweep(Path(folder))
        epoch = sweep.index["seconds"]["fit"] / sum(run.results["epochs"] for run in sweep.runs)
        return Timing(seconds, epoch, megabytes, sweep.winner.results["val"]["accuracy"])


def interleaved(contenders, rounds):
    """Takes turns, so that a machine's slow spells fall on all alike."""
    timings = defaultdict(list)
    for _ in range(rounds):
        for name, run in contenders.items():
            timings[name].append(run())
    return timings


def compare(title, timings, field):
    """Each contender's median, its ratio to the first one's, and the range of that ratio within a round."""
    print(f"\n| {title} | Seconds | Times ours | Range |\n|---|---|---|---|")
    reference = [getattr(timing, field) for timing in next(iter(timings.values()))]
    for name, runs in timings.items():
        values = [getattr(timing, field) for timing in runs]
        ratios = [value / base for value, base in zip(values, reference, strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {name} | {median(values):.3g} | {median(values) / median(reference):.2f} | {spread} |")
    sys.stdout.flush()


@contextmanager
def busy_core():
    process = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        yield
    finally:
        process.kill()
        process.wait()
