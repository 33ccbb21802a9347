from pathlib import Path

import optuna
import pytest
from helpers import SMALL, Crash, assert_same_weights, table

import sigmoidlab
from sigmoidlab.sweep.search import Searcher

SEARCH = (
    *("search=optuna", "search.trials=9", "search.first_round=6", "search.round=3", "search.keep=0.5"),
    *("search.rungs=[0.2,0.4]", "trainer.max_epochs=5", "model.hidden=8,16"),
    "optimizer.lr=tag(log,interval(0.00001,0.1))",
)


def test_a_search_prunes_losers_and_its_winner_is_an_ordinary_run(sweep, train):
    swept = sweep(*SEARCH)
    rates = {run: run.read_config()["optimizer"]["lr"] for run in swept.runs}
    slowest = min(rates, key=rates.get)
    assert rates[slowest] < 1e-4  # a linear scale would almost never go there
    assert (slowest.results["status"], slowest.results["epochs"]) == ("pruned", 1)
    assert {run.results["epochs"] for run in swept.runs} == {1, 2, 5}

    study = optuna.load_study(study_name="search", storage=f"sqlite:///{swept.folder}/study.db")
    assert study.best_value == swept.winner.results["val"]["accuracy"] > 0.85
    words = swept.index["trials"][swept.winner.folder.name]
    alone = train(*(word for word in words if not word.startswith("search")))
    assert_same_weights(swept.winner.folder, alone.folder)


@pytest.mark.parametrize(("method", "calls"), [("_jobs", 2), ("_jobs", 7), ("_prune", 1), ("_tell", 3)])
def test_a_stopped_search_resumes_to_the_same_leaderboard(sweep, monkeypatch, method, calls):
    remaining, real = iter(range(calls)), getattr(Searcher, method)

    def crashing(*arguments):
        if next(remaining, None) is None:
            raise Crash
        return real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Searcher, method, crashing)
        sweep(*SEARCH, "hydra.sweep.dir='s é%?'")
    resumed = sigmoidlab.train(["resume='s é%?'"])
    assert table(resumed.leaderboard_file) == table(sweep(*SEARCH).leaderboard_file)


def test_a_search_survives_divergence_and_repeats_nothing(sweep):
    swept = sweep("search=optuna", "search.trials=6", "search.first_round=4", "optimizer.lr=0.02,1e6")
    assert sorted(run.results["status"] for run in swept.runs) == ["diverged", "finished"]


def test_the_shipped_comparison_sets_the_mlp_against_the_baseline():
    swept = sigmoidlab.train("search=mlp_vs_logreg data=mnist_5k trainer.max_epochs=5")
    assert [(row["model"], row["trials"]) for row in table(swept.leaderboard_file)] == [
        ("mlp", "0 1 2"),
        ("logreg", "3 4 5"),
    ]


def test_a_short_search_covers_whole_numbers_and_narrow_ranges(sweep):
    ranges = ("model.hidden=int(interval(8,64))", "optimizer.momentum=interval(0.995,0.9999)")
    swept = sweep("search=optuna", "search.trials=4", "optimizer=sgd", *ranges)
    configs = [run.read_config() for run in swept.runs]
    assert sorted((config["model"]["hidden"] - 8) // 14 for config in configs) == [0, 1, 2, 3]
    assert len({config["optimizer"]["momentum"] for config in configs}) == 4


def test_a_search_stops_when_a_round_fails_and_resumes_as_if_it_had_not():
    words = (
        *SMALL[:2],
        *(word for word in SEARCH if "hidden" not in word),
        "model._target_=own_models.Fragile",
        "+model.fault=raises",
    )
    failed = sigmoidlab.train([*words, "hydra.sweep.dir=s"])
    assert [run.results["status"] for run in failed.runs] == ["failed"] * 6
    Path("mended").touch()
    assert table(sigmoidlab.train("resume=s").leaderboard_file) == table(
        sigmoidlab.train(words).leaderboard_file
    )
