"""What earlier releases stored. Each tests/formatN was written by its release, and must never be again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, assert_same_weights, table

import sigmoidlab
from sigmoidlab.report.comparisons import sweep_page
from sigmoidlab.report.run_page import run_page
from sigmoidlab.runs.folder import Run

FORMAT_1 = ROOT / "tests" / "format1"
CUT_SHORT = [
    (folder.parent.parent.name, folder.name) for folder in sorted(ROOT.glob("tests/format*/cut_short/*/"))
]


def test_what_format_1_stored_opens_whole():
    shutil.copytree(FORMAT_1, "old")
    expected = np.loadtxt("old/probabilities.txt")
    expected /= expected.sum(1, keepdims=True)  # format 1 gave each class's own sigmoid
    np.testing.assert_allclose(
        sigmoidlab.load("old/sweep").probabilities("old/table.csv"), expected, atol=1e-6
    )
    assert "Learning curves" in [section.title for section in run_page(Run(Path("old/sweep/0"))).sections]

    resumed = sigmoidlab.train("resume=old/interrupted data.path=old/table.csv")
    assert_same_weights(resumed.folder, "old/sweep/0", 1e-5)
    assert [row["epoch"] for row in table(resumed.folder / "metrics.csv")] == list("1234")

    for name in ("sweep", "search"):
        before = table(f"old/{name}/leaderboard.csv")
        swept = sigmoidlab.train(f"resume=old/{name} data.path=old/table.csv")
        assert [{key: row[key] for key in before[0]} for row in table(swept.leaderboard_file)] == before
        assert "Leaderboard" in [section.title for section in sweep_page(swept).sections]


@pytest.mark.parametrize(("release", "kind"), CUT_SHORT)
def test_a_run_that_was_cut_short_resumes_to_its_releases_own_scores(monkeypatch, release, kind):
    """left_alone.json has the scores that the release gave the same runs."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / release, "old"))
    trusted = ("own_models.Normalised", "lightning.pytorch.loggers.CSVLogger", "torch.optim.RMSprop")
    monkeypatch.setenv("SIGMOIDLAB_TRUST", ",".join(trusted))
    run = Run(Path("cut_short", kind))
    model, module = sigmoidlab.load(run), sigmoidlab.Classifier.load_from_checkpoint(run.best_checkpoint)
    values = model.dataset().samples
    torch.testing.assert_close(module.eval()(model.scaled(values)), model.logits(values))

    results = sigmoidlab.train([f"resume={run.folder}"]).results
    for part, scores in json.loads(Path("cut_short/left_alone.json").read_text())[kind].items():
        # The bias before a BatchNorm has rounding errors for a gradient, which Adam makes into full steps.
        assert {name: results[part][name] for name in scores} == pytest.approx(
            scores, rel=1e-3 if kind == "own" else 1e-5
        )
    assert [row["epoch"] for row in table(run.folder / "metrics.csv")] == list("1234"[: results["epochs"]])


def test_format_2s_search_opens_whole(monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "format2", "old"))
    expected, before = np.loadtxt("probabilities.txt"), table("search/leaderboard.csv")
    np.testing.assert_allclose(sigmoidlab.load("search").probabilities("table.csv"), expected, atol=1e-6)
    swept = sigmoidlab.train("resume=search")
    assert [{key: row[key] for key in before[0]} for row in table(swept.leaderboard_file)] == before
    assert "paired 95% interval" in sweep_page(swept).html()
    assert run_page(swept.winner).notices == []


def test_a_format_1_sweep_keeps_its_columns_and_split_in_a_trial_that_had_not_begun():
    shutil.copytree(FORMAT_1, "old")
    before = (run := Run(Path("old/sweep/1"))).results
    for file in run.folder.glob("[!.]*"):
        file.unlink()
    sigmoidlab.train("resume=old/sweep data.path=old/table.csv")
    assert run.results["data"]["checksum"] == before["data"]["checksum"]
    assert run.results["val"]["loss"] == pytest.approx(before["val"]["loss"], rel=1e-5)
