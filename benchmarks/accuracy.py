"""Test scores of the shipped recipes, over as many seeds as there are rounds."""

import tempfile
from statistics import mean

import sigmoidlab

RECIPES = (
    "",
    "engine=plain",
    "model=logreg",
    "model=logreg engine=plain",
    "experiment=accurate",
    "model=lstm",
    "model=autoencoder",
    "data=fashion_mnist",
    "data=fashion_mnist model=logreg",
    "data=notmnist",
    "data=notmnist model=logreg",
    "data=mnist_5k experiment=accurate",
)


def accuracy(rounds):
    print("\n| `python train.py` | Mean test score | Range |\n|---|---|---|")
    for recipe in RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            sweep = sigmoidlab.train(f"-m {recipe} seed=range({rounds}) hydra.sweep.dir={folder}")
            tests = [run.results["test"] for run in sweep.runs]
        metric, spell = ("mse", "{:.4f}".format) if "mse" in tests[0] else ("accuracy", "{:.2%}".format)
        scores = [test[metric] for test in tests]
        print(
            f"| `{recipe}` | {spell(mean(scores))} | {spell(min(scores))} to {spell(max(scores))} |",
            flush=True,
        )
