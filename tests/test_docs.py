import re
import runpy
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, checkpoint, table
from PIL import Image

import sigmoidlab
from sigmoidlab.data.readers import mnist
from sigmoidlab.report.learned import log_odds
from sigmoidlab.runs.folder import Run

SAMPLE = mnist.load_sample()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTBOOK = (ROOT / "docs/textbook.md").read_text()
LESSONS = dict(enumerate(TEXTBOOK.split("\n## ")[1:], 1))


def blocks(language, text):
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


@pytest.fixture
def figures(monkeypatch):
    """examples/figures.py, which here finds the lessons' runs in place of its own."""
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("outputs"))
    Path("outputs").mkdir()
    Path("outputs/figures").symlink_to(".")
    monkeypatch.syspath_prepend(ROOT / "examples")
    return import_module("figures")


@pytest.fixture
def lesson(cli, capsys, figures, monkeypatch):
    """Runs a lesson's commands on the digit sample, which needs no download, and gives what they print."""

    def run(number, *overrides, only=""):
        printed = ""
        lines = [line for line in blocks("sh", LESSONS[number]).splitlines() if only in line]
        for program, name, *words in map(shlex.split, lines):
            if name == "train.py":
                sigmoidlab.train([*words, *([] if "data=csv" in words else ["data=mnist_5k"]), *overrides])
            elif program == "python":
                monkeypatch.setattr(sys, "argv", [name, *words])
                runpy.run_path(name, run_name="__main__")
                printed += capsys.readouterr().out
            else:
                answer = cli(name, *words)
                assert answer.returncode == 0, answer.stderr
                printed += answer.stdout
        return printed

    return run


def results(name):
    return Run(Path("outputs", name)).results


@pytest.mark.parametrize("number", [1, 6])
def test_the_gates_and_the_gradients_print_what_is_shown(lesson, number):
    assert lesson(number) == blocks("text", LESSONS[number])


def test_the_fitted_sigmoid_has_the_parameters_that_are_quoted(lesson):
    lesson(2)
    model = sigmoidlab.load("outputs/hours")
    (b, w), hours = log_odds(model).values(), np.arange(11.0)
    assert results("hours")["parameters"] == 2
    assert model.probabilities(hours)[:, 1] == pytest.approx(1 / (1 + np.exp(-w * hours - b)), abs=1e-5)
    right = round(40 * results("hours")["test"]["accuracy"])
    for quoted in (f"`w` = {w:.2f}", f"`b` = −{-b:.2f}", f"= {-b / w:.1f} hours", f"{right} of the 40"):
        assert quoted in LESSONS[2]


def test_the_boundary_is_straight_and_each_row_of_w_is_a_template(lesson, figures):
    lesson(3)
    b, w1, w2 = log_odds(model := sigmoidlab.load("outputs/sleep")).values()
    line = np.array([[hours, -(w1 * hours + b) / w2] for hours in (3, 5, 7)])
    assert model.probabilities(line) == pytest.approx(0.5, abs=1e-4)
    assert w1 > 0 and w2 > 0 and results("sleep")["test"]["accuracy"] >= 0.8

    w = checkpoint("outputs/templates", "best")["state_dict"]["0.weight"].numpy()
    means = np.stack([SAMPLE.samples[SAMPLE.labels == k].mean(0) for k in range(10)])
    assert results("templates")["parameters"] == 7850
    assert (np.corrcoef(w, means - means.mean(0))[:10, 10:].diagonal() > 0.6).all()
    figures.main(["boundary", "templates"])


def test_layers_without_an_activation_are_one_layer_and_sigmoids_make_them_more(lesson):
    def bend(name):
        network, x = sigmoidlab.load(f"outputs/{name}").network, torch.tensor(SAMPLE.samples[[0, -1]]) / 255
        return (network(x).mean(0) - network(x.mean(0, keepdim=True))).abs().max()

    lesson(4)
    lesson(5, only="textbook")
    assert bend("identity") < 1e-4 < 0.1 < bend("textbook")
    assert results("textbook")["parameters"] == results("identity")["parameters"] == 118_282
    one, three, sigmoids = (results(name)["val"]["accuracy"] for name in ("logreg", "identity", "textbook"))
    assert abs(three - one) < 0.02 < sigmoids - three


def test_a_hidden_layer_learns_xor_where_the_baseline_cannot(lesson, figures):
    lesson(5, only="xor")
    cases = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert sigmoidlab.load("outputs/xor_line").probabilities(cases) == pytest.approx(0.5, abs=1e-3)
    assert "stuck at chance" in results("xor_line")["problem"]
    assert sigmoidlab.load("outputs/xor").probabilities(cases)[:, 1] == pytest.approx([0, 1, 1, 0], abs=0.1)
    figures.main(["xor"])


def test_on_two_parameters_both_paths_reach_the_bottom(lesson, figures):
    lesson(7, only="figures.py")
    cost, start = figures.hours_loss(), torch.tensor([-2.0, -2.0])
    descent, climb = (cost(walk(cost, start)) for walk in (figures.gradient_descent, figures.hill_climbing))
    assert (descent.diff() < 0).all() and (climb.diff() <= 0).all()
    assert descent[-1] < climb[-1] < 0.22
    assert f"keeps {(climb.diff() < 0).sum()} of its 40" in LESSONS[7]


def test_gradient_descent_beats_hill_climbing_which_beats_random_search(lesson):
    lesson(7, "model.hidden=24", "trainer.max_epochs=15", only="optimizers")
    ranked = [row["optimizer"] for row in table("outputs/optimizers/leaderboard.csv")]
    assert ranked == ["sgd", "hill_climb", "random_search"]
    passes = [results(f"optimizers/{k}")["forward_passes"] for k in range(3)]
    assert passes == [15 * 4000 * each for each in (16, 17, 1)]
    assert "forward pass" in Path("outputs/optimizers/report.html").read_text()


def test_the_metrics_follow_their_definitions_and_second_layer_units_favour_one_digit(lesson, figures):
    printed, confusion = lesson(8), np.array(results("mlp")["test_confusion"])
    found, named, present = confusion[3, 3], confusion[:, 3].sum(), confusion[3].sum()
    shares = (found / named, found / present, 2 * found / (named + present))
    assert re.search(r"^ *3 +" + " +".join(f"{share:.2%}" for share in shares), printed, re.MULTILINE)
    lesson(9)
    assert "128 of 128 units" in Path("outputs/mlp/report.html").read_text()
    model = sigmoidlab.load("outputs/mlp")
    favourites = model.network[:3](model.scaled(SAMPLE.samples).flatten(1)).T.topk(12).indices.numpy()
    assert np.mean([np.bincount(SAMPLE.labels[rows]).max() for rows in favourites]) > 8
    figures.main(["confusion", "noisy_weights"])


def test_the_cheap_figures_are_drawn_from_nothing(figures):
    figures.main(names := ["gates", "sigmoid", "slope"])
    for name in names:
        drawn, shown = (Image.open(root / f"docs/figures/{name}.png") for root in (Path(), ROOT))
        assert drawn.size == shown.size and np.std(drawn.convert("L")) > 10


def test_every_lesson_has_a_small_figure_that_the_script_draws_from_its_commands(figures):
    assert len(LESSONS) == 9 and all("](figures/" in text for text in LESSONS.values())
    files = {path.stem: path.stat().st_size for path in ROOT.glob("docs/figures/*")}
    assert set(re.findall(r"figures/(\w+)\.png", TEXTBOOK + PAGES[0].read_text())) == files.keys()
    assert (
        files.keys() == {"draw", *(draw.__name__ for draw in figures.FIGURES)}
        and max(files.values()) < 60_000
    )
    taught = re.findall(r"train\.py (.*?) ?hydra\.\w+\.dir=outputs/(\w+)", TEXTBOOK)
    assert {name for words, name in taught if figures.RUNS.get(name) == words} == {*figures.RUNS} - {
        "accurate",
        "sweep",
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_the_files_and_code_that_they_name(page):
    for text, target in re.findall(r"\[([^]]+)\]\((?!http)([^)#]+)(?:#[\w-]+)?\)", page.read_text()):
        assert (path := Path(page.parent, target)).exists(), target
        if re.match("`(def|class) ", text):
            assert text.strip("`") in path.read_text(), (text, target)
