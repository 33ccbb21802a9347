import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sigmoidlab
from sigmoidlab.report.comparisons import comparison_page, sweep_page
from sigmoidlab.report.run_page import run_page

HOSTILE = "<script>document.title='ran'</script>$\\oops$"


def titles(page):
    return [section.title for section in page.sections]


def section(page, title):
    return page.sections[titles(page).index(title)]


def table_run(classes):
    random = np.random.default_rng(0)
    labels = np.arange(20 * len(classes)) % len(classes)
    frame = pd.DataFrame(random.normal(size=(len(labels), 3)) + labels[:, None], columns=["a", "<b>", "c"])
    frame.assign(label=np.array(classes)[labels]).to_csv("t.csv", index=False)
    return sigmoidlab.train("data=csv data.path=t.csv model.hidden=6 trainer.max_epochs=2")


def test_a_runs_page_has_every_part_and_needs_no_network(train):
    run = train("model.hidden=[20,12]")
    page = run_page(run)
    assert titles(page) == [
        *("Results", "Settings that differ from the defaults", "The network", "Learning curves"),
        *(
            "Metrics by class",
            "The probabilities",
            "The most confident mistakes",
            "The first layer's weights",
        ),
        *("What excites hidden layer 1", "What excites hidden layer 2", "All settings"),
    ]
    assert section(page, "The network").layers[1].lines == ["W: 20 × 784, b: 20", "15,700 parameters"]
    mistakes = section(page, "The most confident mistakes")
    assert mistakes.text.startswith(f"{round(500 * (1 - run.results['test']['accuracy']))} of 500")
    confidences = [float(re.search(r"([\d.]+)%", tile.caption)[1]) for tile in mistakes.pictures]
    assert confidences == sorted(confidences, reverse=True)
    assert set(re.findall(r'(?:src|href)="(\w*)', page.html())) == {"data"}


def test_the_baseline_shows_templates_and_an_untested_run_keeps_its_test_set_unseen(train):
    page = run_page(train("model=logreg", "test=false"))
    assert [tile.caption for tile in section(page, "Each class's template").pictures] == list("0123456789")
    assert section(page, "Metrics by class").text == "On the 500 validation samples."


def test_a_table_of_sixty_classes_with_and_without_its_data(tmp_path):
    run = table_run([f"class {k}" for k in range(60)])
    page = run_page(run)
    assert len(section(page, "Metrics by class").tables[0].rows) == 60
    assert str(tmp_path) not in page.html()
    Path("t.csv").unlink()
    assert "data is missing" in run_page(run).notices[-1]


def test_an_interrupted_run_is_reported_as_far_as_it_came(train):
    run = train("model._target_=own_models.Convolutional")
    run.update_results({"status": "interrupted"})
    assert run_page(run).notices == ["This run is interrupted after 2 epochs."]
    for name in ("best.ckpt", "metrics.csv", "results.json"):
        (run.folder / name).unlink()
    assert titles(run_page(run)) == ["Settings that differ from the defaults", "All settings"]


def test_a_sweeps_page_and_a_comparison(sweep, cli):
    swept = sweep("model.hidden=8,12", "optimizer.lr=0.01,0.03,1e6")
    page = sweep_page(swept)
    assert len(section(page, "Leaderboard").tables[0].rows) == 6
    assert [len(part.pictures) for part in page.sections] == [0, 0, 1, 2]

    compared = comparison_page({"a": swept.runs[0], "b": swept.runs[1]})
    assert section(compared, "Settings that differ").tables[0].rows == [["optimizer.lr", "0.01", "0.03"]]
    assert cli("report", swept.runs[2].folder, swept.folder).returncode == 0
    assert "is diverged" in (swept.runs[2].folder / "comparison.html").read_text()


@pytest.mark.parametrize("features", [1, 2])
def test_a_small_baseline_shows_its_odds_and_what_it_has_learned(features):
    x = np.random.default_rng(0).normal(size=(100, features))
    pd.DataFrame(x).add_prefix("x").assign(label=np.where(x[:, 0] > 0.5, "high", "low")).to_csv(
        "t.csv", index=False
    )
    page = run_page(sigmoidlab.train("data=csv data.path=t.csv model=logreg name=first"))
    assert page.title == "first: logreg on t.csv"
    assert ("fitted probability" if features == 1 else "boundary") in section(
        page, "What it has learned"
    ).pictures[0].caption
    name, log_odds, ratio = section(page, "The odds of high").tables[0].rows[1]
    assert (
        name == "x0" and float(ratio) == pytest.approx(np.exp(float(log_odds)), rel=1e-2) and float(ratio) > 1
    )
    assert [picture.caption[:4] for picture in section(page, "The probabilities").pictures] == [
        "ROC.",
        "Prec",
        "Cali",
    ]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_shows_a_hostile_class_name_as_text(tmp_path, cli):
    run = table_run(["plain", HOSTILE])
    assert cli("report", run.folder, "--output", "page.html").returncode == 0
    offline = [
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    browser = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        f"--user-data-dir={tmp_path}/browser",
    ]
    address = (tmp_path / "page.html").as_uri()
    dom = subprocess.run(
        [*browser, *offline, *as_root, "--dump-dom", address], capture_output=True, text=True, timeout=60
    ).stdout
    assert "<title>mlp on t.csv</title>" in dom
    assert "<td>&lt;script&gt;document.title='ran'&lt;/script&gt;$\\oops$</td>" in dom
    assert not re.search("<script|<b>", dom)
