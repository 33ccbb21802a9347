"""Draws the figures of docs/textbook.md. From the checkout: `python examples/figures.py [NAME ...]`."""

import sys
from pathlib import Path

import matplotlib
import numpy as np
import torch
from gates import GATES, X
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from PIL import Image

import sigmoidlab
from sigmoidlab.inference.evaluate import own_part
from sigmoidlab.models.losses import bce
from sigmoidlab.report.curves import curve
from sigmoidlab.report.learned import draw_fit
from sigmoidlab.report.plots import STYLE
from sigmoidlab.runs.pictures import confusion_picture, weights_picture

RUNS = {  # as the lessons train them
    "hours": "data=csv data.path=examples/hours.csv model=logreg",
    "sleep": "data=csv data.path=examples/sleep.csv model=logreg",
    "templates": "model=logreg optimizer=sgd optimizer.lr=0.03",
    "logreg": "model=logreg",
    "identity": "model.activation=identity loss=cross_entropy optimizer.lr=0.002",
    "xor_line": "data=csv data.path=examples/xor.csv data.holdout=false model=logreg",
    "xor": "data=csv data.path=examples/xor.csv data.holdout=false 'model.hidden=[4]'",
    "optimizers": "search=optimizers",
    "sweep": "-m model.hidden=32,128 optimizer.lr=0.001,0.003,0.01,0.03",
    "mlp": "",
    "accurate": "experiment=accurate",
}


def trained(name):
    """Apart from the lessons' own folders, which their commands need to find free."""
    folder = Path("outputs/figures", name)
    if folder.exists():
        return sigmoidlab.train({"resume": folder})  # a finished run is left as it is
    return sigmoidlab.train(f"{RUNS[name]} hydra.run.dir={folder} hydra.sweep.dir={folder}")


def fit(axes, name):
    model = sigmoidlab.load(trained(name))
    samples = own_part(model, "train")
    draw_fit(axes, model, samples.values, samples.labels)


def gates():
    figure = Figure((9, 2.6))
    grid = np.stack(np.meshgrid(side := np.linspace(-0.7, 1.7, 300), side), -1)
    for axes, (name, layers) in zip(figure.subplots(1, 4, sharey=True), GATES.items(), strict=True):
        fired, cases = grid, X.numpy()
        for w, b in layers:
            fired, cases = (a @ np.transpose(w) + b >= 0 for a in (fired, cases))
        axes.contourf(side, side, fired[..., 0], [-1, 0.5, 2], colors=["C0", "C1"], alpha=0.35)
        for (w1, w2), bias in zip(*layers[0], strict=True):
            axes.plot(side, -(w1 * side + bias) / w2, color="0.25", linewidth=1)  # where w · x + b = 0
        axes.scatter(*X.T, 60, np.where(cases[:, 0], "C1", "C0"), edgecolors="white")
        axes.set(title=name, xlabel="x1", xticks=[0, 1], yticks=[0, 1], ylim=side[[0, -1]])
    figure.axes[0].set_ylabel("x2")
    return figure


def sigmoid():
    figure = Figure((5.5, 3.4))
    fit(figure.subplots(), "hours")
    return figure


def boundary():
    figure = Figure((5.5, 4))
    fit(figure.subplots(), "sleep")
    return figure


def templates():
    model, figure = sigmoidlab.load(trained("templates")), Figure((9, 1.3))
    rows = model.network.linears[0].weight.numpy()
    for axes, w, name in zip(figure.subplots(1, len(rows)), rows, model.classes, strict=True):
        axes.imshow(weights_picture(w[None], model.data["shape"]), interpolation="nearest")
        axes.set_title(name)
        axes.set_axis_off()
    return figure


def activations():
    axes = Figure((5.5, 3.4)).subplots()
    for name, label in {
        "logreg": "one layer",
        "identity": "three, without σ",
        "mlp": "three, with σ",
    }.items():
        axes.plot(*curve(trained(name), "val/accuracy"), marker=".", label=label)
    axes.set(xlabel="epoch", ylabel="validation accuracy")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="center right")
    return axes.figure


def xor():
    figure = Figure((9, 3.4))
    line, network, losses = figure.subplots(1, 3)
    for axes, name, title in ((line, "xor_line", "Logistic regression"), (network, "xor", "4 hidden units")):
        fit(axes, name)
        axes.set(xticks=[0, 1], yticks=[0, 1])
        axes.set_title(title, pad=26)
    losses.axhline(trained("xor_line").results["val"]["loss"], color="0.5", linestyle="--")
    losses.plot(*curve(trained("xor"), "train/loss"), color="C2")
    losses.set(xlabel="step", ylabel="loss", ylim=(0, 1))
    losses.legend(["logistic regression's best", "4 hidden units"])
    return figure


def slope():
    axes = Figure((5.5, 2.8)).subplots()
    a = (z := torch.linspace(-8, 8, 200)).sigmoid()
    axes.plot(z, a, label="σ(z)")
    axes.plot(z, a * (1 - a), label="σ'(z)")
    axes.set(xlabel="z", yticks=[0, 0.25, 0.5, 0.75, 1])
    axes.legend()
    return axes.figure


def hours_loss():
    """C(w, b) for lesson 2's training samples, with the hours standardised as the network sees them."""
    model = sigmoidlab.load(trained("hours"))
    samples = own_part(model, "train")
    x, y = model.scaled(samples.values), torch.tensor(samples.labels).float()[:, None]
    return lambda point: bce(point[..., None, :1] * x + point[..., None, 1:], y).mean(-1)


def gradient_descent(cost, point, steps=40, rate=3.0):
    path = [point]
    for _ in range(steps):
        path.append(point := point - rate * torch.func.grad(cost)(point))
    return torch.stack(path)


def hill_climbing(cost, point, steps=40, spread=0.6):
    path, generator = [point], torch.Generator().manual_seed(0)
    for _ in range(steps):
        tried = point + spread * torch.randn(2, generator=generator)
        path.append(point := tried if cost(tried) < cost(point) else point)
    return torch.stack(path)


def paths():
    cost, start, axes = hours_loss(), torch.tensor([-2.0, -2.0]), Figure((6, 4.2)).subplots()
    w, b = torch.meshgrid(torch.linspace(-3, 6, 80), torch.linspace(-3, 4, 80), indexing="xy")
    levels = [0.25, 0.3, 0.5, 0.75, 1, 1.5, 2, 2.5]
    axes.clabel(axes.contour(w, b, cost(torch.stack([w, b], -1)), levels, colors="0.6", linewidths=0.8))
    axes.plot(*gradient_descent(cost, start).T, marker=".", label="gradient descent")
    axes.plot(*hill_climbing(cost, start).T, marker=".", label="hill climbing")
    axes.plot(*start, "ko", label="start")
    axes.set(xlabel="w", ylabel="b")
    axes.figure.legend(loc="outside upper center", ncols=3)
    return axes.figure


def optimizers():
    axes = Figure((5.5, 3.4)).subplots()
    names = {"sgd": "gradient descent", "hill_climb": "hill climbing", "random_search": "random search"}
    for run in reversed(trained("optimizers").runs):
        label = names[run.read_config()["optimizer"]["name"]]
        axes.plot(*curve(run, "val/accuracy", along="forward_passes"), marker=".", label=label)
    axes.set(xlabel="forward passes", ylabel="validation accuracy", xscale="log", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return axes.figure


def sweep():
    panels = (figure := Figure((9, 3))).subplots(1, 2, sharey=True)
    for run in trained("sweep").runs:
        config = run.read_config()
        axes = panels[int(config["model"]["hidden"] > 32)]
        axes.plot(*curve(run, "val/accuracy"), marker=".", label=f"rate {config['optimizer']['lr']}")
        axes.set(title=f"{config['model']['hidden']} hidden units", xlabel="epoch")
    panels[0].set(ylabel="validation accuracy", ylim=(0.9, 0.99))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, 0))
    panels[1].legend()
    return figure


def confusion():
    results = trained("mlp").results
    return confusion_picture(results["test_confusion"], results["data"]["classes"])


def noisy_weights():
    return weights("mlp")


def weights(name="accurate"):
    model = sigmoidlab.load(trained(name))
    picture = weights_picture(model.network.linears[0].weight[:64].numpy(), model.data["shape"], columns=16)
    return picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.NEAREST)


def save(picture, path):
    if isinstance(picture, Figure):
        picture.savefig(path, dpi=88, metadata={"Software": None})
    else:
        picture.save(path, optimize=True)


FIGURES = [
    gates,
    sigmoid,
    boundary,
    templates,
    activations,
    xor,
    slope,
    paths,
    optimizers,
    sweep,
    confusion,
    noisy_weights,
    weights,
]


def main(names):
    known = {draw.__name__: draw for draw in FIGURES}
    if unknown := set(names) - set(known):
        sys.exit(f"There is no figure {unknown.pop()}. Name some of {', '.join(known)}.")
    (folder := Path("docs/figures")).mkdir(parents=True, exist_ok=True)
    for name in names or known:
        with matplotlib.rc_context(STYLE):
            save(known[name](), folder / f"{name}.png")
        print(f"Wrote {folder / name}.png")


if __name__ == "__main__":
    main(sys.argv[1:])
