"""ICA and LLE beside scikit-learn and Picard. Set VOICES to a folder of mono WAV files to include them."""

import os
import warnings
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from sklearn.decomposition import FastICA
from sklearn.manifold import LocallyLinearEmbedding

from benchmarks.measure import compare, interleaved, timed
from sigmoidlab import ICA, LLE
from sigmoidlab.config import settings
from sigmoidlab.data.sources import load_dataset

SHAPES = {
    "uniform": lambda random, n: random.uniform(-1, 1, n),
    "Laplace": lambda random, n: random.laplace(size=n),
    "skewed": lambda random, n: random.exponential(size=n),
    "two-peaked": lambda random, n: random.normal(random.choice([-1, 1], n), 0.4),
    "logistic": lambda random, n: random.logistic(size=n),
    "Student's t, 3": lambda random, n: random.standard_t(3, n),
    "Student's t, 8": lambda random, n: random.standard_t(8, n),
    "triangular": lambda random, n: random.triangular(-1, 0, 1, n),
    "gamma, 8": lambda random, n: random.gamma(8, size=n),
    "two close peaks": lambda random, n: random.normal(random.choice([-1, 1], n), 0.8),
}
MIXED = list(SHAPES.values())[:4]
METHODS = {
    "sigmoidlab": ICA,
    "FastICA": lambda: FastICA(random_state=0),
    "Picard": lambda: picard(random_state=0),
    "Picard, not orthogonal": lambda: picard(ortho=False, extended=True, random_state=0),
}


def picard(**options):
    from picard import Picard  # the peers extra, which the other suites do without

    return Picard(**options)


def amari(product):
    """0 for a scaled permutation, and at most 1."""
    p = np.abs(product)
    return ((p.sum(0) / p.max(0) - 1).sum() + (p.sum(1) / p.max(1) - 1).sum()) / (2 * len(p) * (len(p) - 1))


def mixed(sources, random):
    sources = np.array(sources, float).T
    mixing = random.normal(size=(sources.shape[1],) * 2)
    return sources / sources.std(0) @ mixing.T, mixing


def ica(rounds):
    warnings.simplefilter("ignore")
    families = {"mixed shapes": lambda random: [shape(random, 5000) for shape in MIXED]}
    if folder := os.environ.get("VOICES"):
        families["voices"] = lambda _: [wavfile.read(path)[1] for path in sorted(Path(folder).glob("*.wav"))]
    families |= {
        name: lambda random, s=shape: [s(random, 5000) for _ in range(4)] for name, shape in SHAPES.items()
    }
    print("\n| Median Amari error |", *(f"{name} |" for name in METHODS), "Ours over the best other |")
    print("|---" * (len(METHODS) + 2) + "|")
    for name, draw in families.items():
        cases = [mixed(draw(random), random) for random in map(np.random.default_rng, range(20))]
        errors = [
            np.median([amari(make().fit(x).components_ @ a) for x, a in cases]) for make in METHODS.values()
        ]
        print(
            f"| {name} |",
            *(f"{error:.4f} |" for error in errors),
            f"{errors[0] / min(errors[1:]):.2f} |",
            flush=True,
        )

    random = np.random.default_rng(0)
    x, _ = mixed([MIXED[k % 4](random, 100_000) for k in range(32)], random)
    contenders = {
        name: lambda make=make: timed(lambda: make().fit(x)) for name, make in list(METHODS.items())[:3]
    }
    compare("ICA of 32 channels by 100,000 samples", interleaved(contenders, rounds), "command")


def lle(rounds):
    x = load_dataset(settings.Data("mnist")).samples[:10_000] / 255
    contenders = {
        "sigmoidlab": lambda: timed(lambda: LLE().fit(x)),
        "scikit-learn": lambda: timed(lambda: LocallyLinearEmbedding(n_neighbors=10, n_jobs=-1).fit(x)),
    }
    compare("LLE of 10,000 digits, 10 neighbours", interleaved(contenders, rounds), "command")
