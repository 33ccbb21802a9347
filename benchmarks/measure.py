"""Timing whole processes, and printing the comparisons."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Timing(NamedTuple):
    command: float  # seconds, from start to exit
    epoch: float  # seconds for one trial's epoch
    megabytes: float  # the peak of the largest process


def python(*arguments):
    """Runs Python to its end, and gives its seconds, its peak megabytes and its output."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], cwd=ROOT, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode:
            sys.exit(f"{arguments} failed:\n{output.read()[-2000:]}")
        return seconds, usage.ru_maxrss / 1024, output.read()


def peer(name, epochs=5, trials=1):
    seconds, megabytes, output = python("-m", "benchmarks.peers", name, epochs, trials)
    return Timing(seconds, float(output.split()[-1]), megabytes)


def ours(*overrides):
    """The real command. Its epoch includes validation, logging and checkpoints."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, megabytes, _ = python("train.py", *overrides, f"hydra.run.dir={folder}")
        results = json.loads(Path(folder, "results.json").read_text())
    return Timing(seconds, results["seconds"]["fit"] / results["epochs"], megabytes)


def interleaved(contenders, rounds):
    """Takes turns, so that a machine's slow spells fall on all alike."""
    timings = defaultdict(list)
    for _ in range(rounds):
        for name, run in contenders.items():
            timings[name].append(run())
    return timings


def compare(title, timings, field):
    """Each contender's median, and the median and range of its ratio to the first in the same round."""
    print(f"\n| {title} | Seconds | Times ours | Range |\n|---|---|---|---|")
    reference = [getattr(timing, field) for timing in next(iter(timings.values()))]
    for name, runs in timings.items():
        values = [getattr(timing, field) for timing in runs]
        ratios = [value / base for value, base in zip(values, reference, strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {name} | {median(values):.3g} | {median(ratios):.2f} | {spread} |")
    sys.stdout.flush()


@contextmanager
def busy_core():
    process = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        yield
    finally:
        process.kill()
        process.wait()
