"""Small tables against scikit-learn's defaults, and how reading grows with a table's size.

Set TABLES to a folder with clean/ and messy/ for public tables. scikit-learn's own are always there.
"""

import os
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

import sigmoidlab
from benchmarks.measure import python

LABELS = {"titanic-train": "Survived", "penguins": "species", "mushrooms": "type"}
NOT_TABLES = ("titanic-test", "semeion", "ten-digits")


def five_folds(path, model, scratch):
    """Mean accuracy and AUC of ours, of scikit-learn's on the same rows and inputs; and our slowest fit."""
    ours, theirs, seconds = [], [], 0
    for fold in range(5):
        words = (
            f"data=csv data.path={path} data.label={LABELS.get(path.stem, -1)} model={model} data.fold={fold}"
        )
        start = time.perf_counter()
        run = sigmoidlab.train(f"{words} test=false hydra.run.dir={scratch}/{path.name}-{model}-{fold}")
        seconds = max(seconds, time.perf_counter() - start)
        ours.append([run.results["val"][name] for name in ("accuracy", "auc")])

        dataset = sigmoidlab.load(run).dataset()
        x, y = dataset.scaling(fold, 5)(dataset.samples), dataset.labels
        # It also trains on the rows by which we choose the epoch.
        train, rows = np.union1d(*dataset.split(fold, 5)[:2]), dataset.rows("val", fold, 5)
        peer = MLPClassifier(random_state=0) if model == "mlp" else LogisticRegression()
        with warnings.catch_warnings(action="ignore"):  # that it has not converged
            peer.fit(x[train], y[train])
        p = np.zeros((len(rows), len(dataset.classes)))
        p[:, peer.classes_] = peer.predict_proba(x[rows])
        auc = np.mean([roc_auc_score(y[rows] == k, p[:, k]) for k in np.unique(y[rows])])
        theirs.append([np.mean(p.argmax(1) == y[rows]), auc])
    return *(100 * np.mean(ours, 0)), *(100 * np.mean(theirs, 0)), seconds


def tables(rounds):
    with tempfile.TemporaryDirectory() as scratch:
        bundled = {
            name: getattr(datasets, f"load_{name}")(as_frame=True)
            for name in ("wine", "breast_cancer", "digits")
        }
        for name, bunch in bundled.items():
            bunch.frame.to_csv(Path(scratch, f"{name}.csv"), index=False)
        groups = {"scikit-learn's": sorted(Path(scratch).glob("*.csv"))}
        if folder := os.environ.get("TABLES"):
            messy = [path for path in sorted(Path(folder).glob("messy/*")) if path.stem not in NOT_TABLES]
            titanic = [path for path in messy if path.stem == "titanic-train"]
            groups["clean, and Titanic"] = sorted(Path(folder).glob("clean/*")) + titanic
            groups["messy"] = [path for path in messy if path not in titanic]
        columns = ("MLP", "MLPClassifier", "Baseline", "LogisticRegression")
        print(f"\n| Accuracy, AUC | {' | '.join(columns)} | Slowest fit, seconds |\n{'|---' * 6}|")

        def show(name, mlp, baseline):
            pairs = (f"{own[k]:.1f}, {own[k + 1]:.1f} |" for own in (mlp, baseline) for k in (0, 2))
            print(f"| {name} |", *pairs, f"{max(mlp[4], baseline[4]):.1f} |", flush=True)

        for title, paths in groups.items():
            scores = []
            for path in paths:
                scores.append([five_folds(path, model, scratch) for model in ("mlp", "logreg")])
                show(path.name, *scores[-1])
            show(f"**Mean: {title}**", *np.mean(scores, 0))


def reading(rounds):
    """One epoch of a small network, so that reading, splitting and scaling weigh most."""
    random = np.random.default_rng(0)

    def mixed(rows):
        frame = pd.DataFrame(random.normal(size=(rows, 10)).round(3)).add_prefix("x").mask(lambda x: x > 2)
        return frame.assign(id=np.arange(rows), town=random.choice(list("abcde"), rows))

    makers = {
        "1,000,000 rows, with ids, gaps and words": lambda share: mixed(1_000_000 // share),
        "200 rows of 20,000 columns": lambda share: (
            pd.DataFrame(random.normal(size=(200, 20_000 // share))).round(3).add_prefix("x")
        ),
        "100,000 distinct words": lambda share: mixed(200_000 // share).assign(
            word=lambda f: "w" + (f["id"] // 2).astype(str)
        ),
    }
    print("\n| Whole command | A tenth of it | Seconds | MB |\n|---|---|---|---|")
    for name, make in makers.items():
        cells = []
        for share in (10, 1):
            with tempfile.TemporaryDirectory() as scratch:
                frame = make(share)
                frame.assign(label=frame["x0"] > 0).to_csv(f"{scratch}/t.csv", index=False)
                words = "data=csv", f"data.path={scratch}/t.csv", "trainer.max_epochs=1", "model.hidden=16"
                cells.append(python("train.py", *words, f"hydra.run.dir={scratch}/run")[:2])
        print(
            f"| {name} | {cells[0][0]:.1f} s, {cells[0][1]:.0f} MB | {cells[1][0]:.1f} | {cells[1][1]:.0f} |",
            flush=True,
        )
