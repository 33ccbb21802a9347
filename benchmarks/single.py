"""The default run."""

from functools import partial
from importlib.util import find_spec

from benchmarks.measure import busy_core, compare, interleaved, ours, peer, python, release


def epoch(rounds):
    contenders = {
        "sigmoidlab, with validation, logs and checkpoints": ours,
        "plain loop, bare steps": lambda: peer("plain_loop"),
        "JAX, bare steps": lambda: peer("jax_scan"),
        "scikit-learn, bare steps": lambda: peer("scikit_learn", epochs=3),
        "matrix-product limit": lambda: peer("product_limit"),
    }
    if not find_spec("jax"):
        del contenders["JAX, bare steps"]
    compare("One epoch", interleaved(contenders, rounds), "epoch")


def plain(rounds):
    contenders = {
        "sigmoidlab, engine=plain": lambda: ours("engine=plain", "trainer.max_epochs=5"),
        "stock Lightning": lambda: peer("stock_lightning", epochs=2),
    }
    compare("One epoch, with validation, logs and checkpoints", interleaved(contenders, rounds), "epoch")


def busy(rounds):
    def beside_a_busy_core(words):
        with busy_core():
            return ours(*words)

    for words in (
        (),
        ("engine=plain", "trainer.max_epochs=3"),
        ("model=lstm", "data=mnist_5k"),
        ("model.hidden=1024", "trainer.max_epochs=2"),
    ):
        contenders = {"idle": partial(ours, *words), "beside a busy core": partial(beside_a_busy_core, words)}
        compare(f"python train.py {' '.join(words)}", interleaved(contenders, rounds), "command")


def command(rounds):
    contenders = {"sigmoidlab": ours, "stock Lightning": lambda: peer("stock_lightning", epochs=10)}
    timings = interleaved(contenders, rounds)
    compare("Whole command, ten epochs", timings, "command")
    imports = python("-c", "import torch, lightning, torchmetrics, hydra")[1]
    peak = max(timing.megabytes for timing in timings["sigmoidlab"])
    print(f"\nPeak memory: {peak:.0f} MB; the bare imports take {imports:.0f} MB.")


def accurate(rounds):
    contenders = {
        "sigmoidlab": partial(ours, "experiment=accurate"),
        "last release": partial(ours, "experiment=accurate", root=release()),
    }
    compare("experiment=accurate, whole command", interleaved(contenders, rounds), "command")
