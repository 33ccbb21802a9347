import json
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import example, given
from hypothesis import strategies as st
from IPython import display
from omegaconf import OmegaConf

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.config.arguments import for_hydra
from sigmoidlab.config.keys import flatten
from sigmoidlab.config.overrides import as_overrides
from sigmoidlab.runs.folder import Run
from sigmoidlab.runs.sweep_folder import Sweep

TINY = {"data": "csv", "model.hidden": 3, "trainer.max_epochs": 2, "trainer.accelerator": "cpu"}
TEXT = st.text("a7 ,=[]{}$\\'\"é/.")
VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT


def marks(name="marks.csv"):
    rows = (f"{k % 7},{k % 5},{'<b>yes' if k % 7 > 3 else 'no'}\n" for k in range(60))
    Path(name).write_text("a,b c,label\n" + "".join(rows))
    return Path(name)


@given(VALUES | st.lists(VALUES))
@example("null")
@example("007")
@example("${seed}")
@example("C:\\${x}\\")
def test_hydra_reads_a_value_back_unchanged(value):
    (word,) = for_hydra(as_overrides({"key": value}))
    config = OmegaConf.create({"key": OverridesParser.create().parse_override(word).value()})
    assert repr(OmegaConf.to_container(config, resolve=True)["key"]) == repr(value)


def test_a_script_trains_one_network_from_a_dict_in_silence(capfd):
    path = marks("my marks, été [1].csv")
    run = sigmoidlab.train(
        {
            "data": {"name": "csv", "path": path, "holdout": False, "ignore": ["b c"], "positive": None},
            "model.hidden": [4, 3],
            "optimizer.lr": np.float64(1e-5),
            "trainer": {"max_epochs": 2},
            "name": "1,2",
        }
    )
    expected = {
        "data.path": str(path.absolute()),
        "data.holdout": False,
        "data.ignore": ["b c"],
        "data.positive": None,
        "model.hidden": [4, 3],
        "optimizer.lr": 1e-5,
        "name": "1,2",
    }
    stored = dict(flatten(run.read_config()))
    assert {key: stored[key] for key in expected} == expected
    assert capfd.readouterr() == ("", "")
    assert run == Run(run.folder) == pickle.loads(pickle.dumps(run)) and Run(run.folder) in {run}
    assert run != Sweep(run.folder) and run != Run(Path("other"))
    assert sigmoidlab.load(run).network.sizes == [1, 4, 3, 2]


def test_a_sweep_from_a_dict_trains_every_combination_and_displays_them():
    grid = {"data.ignore": [None, ["b c"]], "name": ["plain", "<b>a, b"]}
    sweep = sigmoidlab.train(TINY | {"data.path": marks(), "cluster.workers": 1}, sweep=grid)
    configs = [run.read_config() for run in sweep.runs]
    assert [(config["data"]["ignore"], config["name"]) for config in configs] == [
        (ignore, name) for ignore in grid["data.ignore"] for name in grid["name"]
    ]
    assert sweep == Sweep(sweep.folder) and Sweep(sweep.folder) in {sweep}
    assert sweep.runs == Sweep(sweep.folder).runs and hasattr(sweep.runs[0], "_repr_html_")
    html = sweep._repr_html_()
    assert "Leaderboard" in html and "<img" in html and "&lt;b&gt;a, b" in html and "<b>" not in html


@pytest.mark.parametrize(
    ("settings", "sweep", "message"),
    [
        ({"model.hiden": 3}, None, "Did you mean model.hidden"),
        ({"loss": print}, None, "loss cannot be"),
        ({}, {"optimizer.lr": 0.1}, "Give a list"),
        ({}, {"model": "mlp"}, "Give a list"),
        ({}, {"seed": []}, "Give a list"),
    ],
)
def test_mistakes_in_a_dict_are_named(settings, sweep, message):
    with pytest.raises(UserError, match=message):
        sigmoidlab.train(settings, sweep=sweep)


def test_a_notebook_sees_the_decisions_the_progress_and_the_results(monkeypatch, capsys):
    bars = []
    bar = SimpleNamespace(
        display=(show := lambda bundle, raw: bars.append(bundle["text/plain"])), update=show
    )
    monkeypatch.setattr(display, "DisplayHandle", lambda: bar)
    monkeypatch.setattr(sys.modules["IPython"], "get_ipython", lambda: SimpleNamespace(kernel=object()))
    run = sigmoidlab.train(TINY | {"data.path": marks(), "name": "<b>mine"})
    printed = capsys.readouterr().out
    assert "The positive class is" in printed and "48 to train" in printed and "recipe=small" in printed
    assert (bars[0], bars[-1]) == ("Epoch 0 of 2", "Epoch 2 of 2")
    html = run._repr_html_()
    assert f"<td>{run.results['test']['accuracy']:.2%}</td>" in html and html.count("<img") == 2
    assert "&lt;b&gt;mine" in html and "recall of &lt;b&gt;yes" in html and "<b>" not in html


def test_the_tour_is_stored_without_outputs():
    cells = json.loads((ROOT / "examples/tour.ipynb").read_text())["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
