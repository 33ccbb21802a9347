"""The default run."""

from importlib.util import find_spec

from benchmarks.measure import busy_core, compare, interleaved, ours, peer, python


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


def command(rounds):
    def beside_a_busy_core():
        with busy_core():
            return ours()

    contenders = {
        "sigmoidlab": ours,
        "sigmoidlab, beside a busy core": beside_a_busy_core,
        "stock Lightning": lambda: peer("stock_lightning", epochs=10),
    }
    timings = interleaved(contenders, rounds)
    compare("Whole command, ten epochs", timings, "command")
    imports = python("-c", "import torch, lightning, torchmetrics, hydra")[1]
    peak = max(timing.megabytes for timing in timings["sigmoidlab"])
    print(f"\nPeak memory: {peak:.0f} MB; the bare imports take {imports:.0f} MB.")
