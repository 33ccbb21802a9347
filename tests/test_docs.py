import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, checkpoint, table

import sigmoidlab
from sigmoidlab.data.readers import mnist
from sigmoidlab.runs.folder import Run

SAMPLE = mnist.load_sample()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


LESSONS = re.findall(
    r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", (ROOT / "docs/textbook.md").read_text(), re.DOTALL
)


@pytest.fixture
def lesson(cli, capsys):
    """Runs a lesson's commands on the digit sample, which needs no download, and gives what they print."""
    shutil.copytree(ROOT / "examples", "examples")

    def run(number, *overrides):
        printed = ""
        for program, name, *words in map(shlex.split, LESSONS[number - 1][0].splitlines()):
            if name == "train.py":
                sigmoidlab.train([*words, *([] if "data=csv" in words else ["data=mnist_5k"]), *overrides])
            elif program == "python":
                runpy.run_path(name)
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
    assert len(LESSONS) == 9
    assert lesson(number) == LESSONS[number - 1][1]


def test_more_hours_of_study_make_a_pass_likelier(lesson):
    lesson(2)
    assert results("hours")["test"]["accuracy"] >= 0.85
    chances = sigmoidlab.load("outputs/hours").probabilities(np.arange(11.0))[:, 1]
    assert (np.diff(chances) > 0).all() and chances[0] < 0.1 < 0.9 < chances[-1]


def test_each_row_of_w_is_a_template(lesson):
    lesson(3)
    w = checkpoint("outputs/letters", "best")["state_dict"]["0.weight"].numpy()
    means = np.stack([SAMPLE.samples[SAMPLE.labels == k].mean(0) for k in range(10)])
    assert results("letters")["parameters"] == 7850
    assert (w @ (means - means.mean(0)).T).argmax(1).tolist() == list(range(10))


def test_layers_without_an_activation_are_one_layer_and_sigmoids_make_them_more(lesson):
    def bend(name):
        network, x = sigmoidlab.load(f"outputs/{name}").network, torch.tensor(SAMPLE.samples[[0, -1]]) / 255
        return (network(x).mean(0) - network(x.mean(0, keepdim=True))).abs().max()

    lesson(4)
    lesson(5)
    assert bend("identity") < 1e-4 < 0.1 < bend("textbook")
    assert results("textbook")["parameters"] == results("identity")["parameters"] == 118_282
    assert results("textbook")["val"]["accuracy"] > results("identity")["val"]["accuracy"] + 0.02


def test_gradient_descent_beats_hill_climbing_which_beats_random_search(lesson):
    lesson(7, "model.hidden=24", "trainer.max_epochs=15")
    ranked = [row["optimizer"] for row in table("outputs/optimizers/leaderboard.csv")]
    assert ranked == ["sgd", "hill_climb", "random_search"]
    passes = [results(f"optimizers/{k}")["forward_passes"] for k in range(3)]
    assert passes == [15 * 4000 * each for each in (16, 17, 1)]
    assert "forward pass" in Path("outputs/optimizers/report.html").read_text()


def test_the_metrics_follow_their_definitions_and_the_report_draws_the_weights(lesson):
    printed, confusion = lesson(8), np.array(results("mlp")["test_confusion"])
    found, named, present = confusion[3, 3], confusion[:, 3].sum(), confusion[3].sum()
    shares = (found / named, found / present, 2 * found / (named + present))
    assert re.search(r"^ *3 +" + " +".join(f"{share:.2%}" for share in shares), printed, re.MULTILINE)
    lesson(9)
    assert "128 of 128 units" in Path("outputs/mlp/report.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_the_files_and_code_that_they_name(page):
    for text, target in re.findall(r"\[([^]]+)\]\((?!http)([^)#]+)(?:#[\w-]+)?\)", page.read_text()):
        assert (path := Path(page.parent, target)).exists(), target
        if re.match("`(def|class) ", text):
            assert text.strip("`") in path.read_text(), (text, target)
