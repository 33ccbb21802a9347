"""Sweeps and the search."""

import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.measure import compare, interleaved, ours, peer, release, swept


def rates(count):
    return "optimizer.lr=" + ",".join(f"{rate:.4g}" for rate in np.geomspace(0.001, 0.05, count))


def sweep(rounds):
    contenders = {
        "sigmoidlab, 16 rates, with all logging": lambda: swept(rates(16)),
        "sigmoidlab, 16 seeds, with all logging": lambda: swept("seed=range(16)"),
        "plain loop, bare steps": lambda: peer("plain_loop"),
        "JAX with vmap, bare steps": lambda: peer("jax_scan", epochs=2, trials=16),
        "matrix-product limit": lambda: peer("product_limit"),
    }
    if not find_spec("jax"):
        del contenders["JAX with vmap, bare steps"]
    compare("One trial's epoch among 16", interleaved(contenders, rounds), "epoch")


def release_sweeps(rounds):
    """Sweeps that nothing was tuned to, beside the last release."""
    with tempfile.TemporaryDirectory() as folder:
        values = np.random.default_rng(0).normal(size=(200, 10))
        np.savetxt(
            table := Path(folder, "t.csv"),
            np.column_stack([values, values[:, 0] > values[:, 1]]),
            "%.4g",
            ",",
        )
        seeds = "data=csv", f"data.path={table}", "data.label=-1", "seed=range(64)", "trainer.max_epochs=50"
        sweeps = {
            "64 seeds of a 200-row table": seeds,
            "the same at batch 5, the last release's default": (*seeds, "data.batch_size=5"),
            "16 seeds": ("seed=range(16)", "trainer.max_epochs=3"),
            "16 rates at width 32": (rates(16), "model.hidden=32", "trainer.max_epochs=5"),
            "8 rates at width 300, batch 50": (
                rates(8),
                "model.hidden=300",
                "data.batch_size=50",
                "trainer.max_epochs=2",
            ),
            "16 rates of the baseline": (rates(16), "model=logreg", "trainer.max_epochs=5"),
            "16 rates on Fashion-MNIST": (rates(16), "data=fashion_mnist", "trainer.max_epochs=3"),
        }
        for title, words in sweeps.items():
            contenders = {
                "sigmoidlab": partial(swept, *words),
                "last release": partial(swept, *words, root=release()),
            }
            compare(f"A trial's epoch: {title}", interleaved(contenders, rounds), "epoch")


def scaling(rounds):
    """Three epochs, so that what a trial costs beside its training weighs more than usual."""
    contenders = {f"{n} trials": lambda n=n: swept(rates(n), "trainer.max_epochs=3") for n in (16, 256)}
    timings = interleaved(contenders, rounds)
    compare("One trial's epoch", timings, "epoch")
    peak = max(timing.megabytes for timing in timings["256 trials"])
    print(f"\nPeak memory of all processes at 256 trials: {peak:.0f} MB")


def search(rounds):
    print("\n| Data | Seed | Grid's best | Search's best | Gap | Grid, seconds | Search, seconds |")
    print("|---" * 7 + "|")
    for data in ("mnist", "fashion_mnist"):
        rows = []
        for seed in range(rounds):
            grid, found = (
                swept(f"search={name}", f"data={data}", f"seed={seed}", "test=false")
                for name in ("grid", "hidden_lr")
            )
            best = 100 * grid.accuracy, 100 * found.accuracy
            rows.append((*best, best[0] - best[1], grid.command, found.command))
            print(f"| {data} | {seed} |", *(f"{value:.2f} |" for value in rows[-1]), flush=True)
        print(f"| {data} | mean |", *(f"{mean(column):.2f} |" for column in zip(*rows, strict=True)))


def gpu(rounds):
    on_gpu = "trainer.accelerator=gpu"
    contenders = {}
    for replay in ("false", "true"):
        words = (on_gpu, f"trainer.cuda_graph={replay}")
        contenders[f"256 trials, cuda_graph={replay}"] = lambda w=words: swept(rates(256), *w)
        contenders[f"one trial, cuda_graph={replay}"] = lambda w=words: ours(*w)
    contenders["plain loop, bare steps"] = lambda: peer("plain_loop")
    compare("One trial's epoch on a GPU", interleaved(contenders, rounds), "epoch")
