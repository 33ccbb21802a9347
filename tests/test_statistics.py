"""The baseline, rare classes, folds, intervals and comparisons, against scikit-learn and simulation."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import assert_same_weights, table
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.models.losses import LOSSES
from sigmoidlab.report.comparisons import comparison_page, sweep_page
from sigmoidlab.report.learned import log_odds
from sigmoidlab.runs.uncertainty import intervals, paired_difference
from sigmoidlab.training.influence import shares
from sigmoidlab.training.metrics import Scorer
from sigmoidlab.training.tasks import CLASSIFICATION

TABLE = "data=csv data.path=t.csv"
QUICK = f"{TABLE} trainer.max_epochs=8 cluster.workers=1"


def patients(rows, intercept=-4.0, name="t.csv"):
    random = np.random.default_rng(rows)
    frame = pd.DataFrame(
        {
            "age": random.normal(50, 12, rows).round(1),
            "income": random.lognormal(10, 1, rows).round(2),
            "smokes": random.choice(["never", "daily", "rarely"], rows, p=[0.6, 0.38, 0.02]),
        }
    )
    z = intercept + 0.07 * frame["age"] - 1e-5 * frame["income"] + 1.2 * (frame["smokes"] == "daily")
    frame["label"] = np.where(random.random(rows) < expit(z), "ill", "well")
    frame.to_csv(name, index=False)
    return frame


def scored(logits, labels):
    scorer = Scorer(CLASSIFICATION, LOSSES["cross_entropy"])
    scorer.update(logits, None, labels)
    return scorer.compute()


def test_the_baseline_is_scikit_learns_unpenalised_fit_in_the_columns_own_units():
    frame = patients(3000)
    run = sigmoidlab.train(f"{TABLE} model=logreg data.holdout=false data.positive=ill")
    x = pd.get_dummies(frame.iloc[:, :3]).drop(columns="smokes_never").astype(float) / [1, 1e4, 1, 1]
    reference = LogisticRegression(C=np.inf, max_iter=5000, tol=1e-8).fit(x, frame["label"] == "ill")
    model = sigmoidlab.load(run)
    assert run.results["parameters"] == 5 + 1
    np.testing.assert_allclose(model.probabilities(frame)[:, 0], reference.predict_proba(x)[:, 1], atol=0.02)
    expected = [*reference.intercept_, *reference.coef_[0] / [1, 1e4, 1, 1]]
    assert list(log_odds(model).values())[:4] == pytest.approx(expected[:4], rel=0.02)
    assert list(log_odds(model))[3] == "smokes=daily, against never"


def test_both_engines_train_the_one_output_alike():
    patients(200)
    words = f"{TABLE} model=logreg optimizer.lr=0.05 loss=bce trainer.precision=64-true trainer.max_epochs=3"
    stack, plain = (sigmoidlab.train(f"{words} engine={engine}") for engine in ("stack", "plain"))
    assert stack.results["parameters"] == 6
    assert_same_weights(stack.folder, plain.folder, 1e-8)


def test_a_recipe_is_stored_and_gives_way_to_what_is_given():
    patients(200)
    small = sigmoidlab.train(f"{TABLE} trainer.max_epochs=2 optimizer.lr=0.02").read_config()
    assert (small["recipe"], small["loss"], small["monitor"]) == ("small", "cross_entropy", "loss")
    assert (small["trainer"]["max_epochs"], small["optimizer"]["lr"]) == (2, 0.02)
    usual = sigmoidlab.train(f"{TABLE} recipe=usual").read_config()
    assert (usual["loss"], usual["trainer"]["max_epochs"], usual["model"]["first_weights"]) == (
        "bce",
        10,
        "xavier",
    )


def test_the_default_mlp_learns_a_ring_where_the_baseline_is_told_why_it_cannot():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    pd.DataFrame(x, columns=["a", "b"]).assign(label=np.hypot(*x.T) < 0.8).to_csv("t.csv", index=False)
    assert sigmoidlab.train(TABLE).results["test"]["accuracy"] >= 0.9
    assert "Try model=mlp" in sigmoidlab.train(f"{TABLE} model=logreg data.holdout=false").results["problem"]


def test_a_rare_class_leads_the_table_and_weights_make_it_found(cli):
    frame = patients(4000, intercept=-7.5)
    answer = cli("train", *TABLE.split(), "model=logreg")
    rows = re.findall(
        r"^ (\w.*?) {3,}[\d.]+%? .*?([\d.]+%?)? *$", answer.stdout.partition("always well")[2], re.M
    )
    assert [name for name, _ in rows[:5]] == [
        "precision of ill",
        "recall of ill",
        "f1 of ill",
        "accuracy",
        "macro precision",
    ]
    assert float(rows[3][1].rstrip("%")) / 100 == pytest.approx((frame["label"] == "well").mean(), abs=0.005)
    assert "data.class_weight=balanced" in answer.stderr and "chance" not in answer.stderr

    weighted = sigmoidlab.train(f"{TABLE} model=logreg data.class_weight=balanced data.holdout=false")
    x = pd.get_dummies(frame.iloc[:, :3]).astype(float) / [1, 1e4, 1, 1, 1]
    reference = LogisticRegression(C=100, class_weight="balanced", max_iter=5000).fit(x, frame["label"])
    np.testing.assert_allclose(
        sigmoidlab.load(weighted).probabilities(frame), reference.predict_proba(x), atol=0.03
    )


def test_probabilities_sum_to_one_under_sigmoid_outputs(train):
    model = sigmoidlab.load(train("model.hidden=12"))
    np.testing.assert_allclose(model.probabilities(model.dataset().samples[:50]).sum(1), 1)


def test_five_folds_of_noise_score_chance_though_the_chosen_epochs_look_better():
    random = np.random.default_rng(0)
    pd.DataFrame(random.normal(size=(500, 10))).add_prefix("x").assign(label=np.arange(500) % 2).to_csv(
        "t.csv", index=False
    )
    swept = sigmoidlab.train(
        f"-m {QUICK} data.fold=range(5) trainer.max_epochs=60 model.hidden=16 monitor=accuracy"
    )
    reported = np.mean([run.results["val"]["accuracy"] for run in swept.runs])
    chosen = np.mean(
        [max(float(row["val/accuracy"]) for row in table(run.folder / "metrics.csv")) for run in swept.runs]
    )
    assert abs(reported - 0.5) < 0.05 < chosen - 0.5


@pytest.mark.parametrize(("classes", "samples"), [(2, 40), (3, 90)])
def test_intervals_cover_the_truth(classes, samples):
    def draw(count):
        labels = torch.randint(classes, (count,))
        return scored((torch.randn(count, classes) + 1.5 * torch.eye(classes)[labels]).double(), labels)

    torch.manual_seed(0)
    truth, found = draw(100_000), [intervals(draw(samples)) for _ in range(100)]
    for name in ("accuracy", "precision", "recall", "f1", "auc"):
        assert sum(own[name][0] <= truth[name] <= own[name][1] for own in found) >= 90, name
    p = truth["accuracy"]
    width = np.mean([np.ptp(own["accuracy"]) for own in found])
    assert width == pytest.approx(2 * norm.ppf(0.975) * (p * (1 - p) / samples) ** 0.5, rel=0.15)


@given(classes=st.integers(2, 5), samples=st.integers(10, 80))
def test_the_rows_shares_average_to_each_score(classes, samples):
    torch.manual_seed(samples)
    logits, labels = (
        torch.randint(-2, 3, (samples, classes)) + 1e-3 * torch.arange(classes).double(),
        torch.arange(samples) % classes,
    )
    scores = scored(logits, labels)
    for name, values in shares(CLASSIFICATION, LOSSES["cross_entropy"], logits, labels).items():
        assert values.mean() == pytest.approx(scores[name], abs=1e-6), name


@pytest.mark.parametrize("metric", ["accuracy", "f1", "auc"])
def test_equal_networks_are_seldom_called_different_and_a_real_lead_is_found(metric):
    def clear(lead):
        labels, hard = torch.arange(300) % 2, torch.randn(300, 2)
        pair = ((hard + 0.5 * torch.randn(300, 2) + s * torch.eye(2)[labels]).double() for s in (1 + lead, 1))
        rows = (
            [[{"places": np.arange(300)} | shares(CLASSIFICATION, LOSSES["cross_entropy"], z, labels)]]
            for z in pair
        )
        return paired_difference(*rows, metric).is_clear

    torch.manual_seed(0)
    assert sum(clear(0) for _ in range(200)) <= 16 and sum(clear(0.7) for _ in range(50)) >= 45


def test_a_tiny_lead_is_no_clear_difference_and_the_grids_edge_is_named(cli):
    patients(600)
    printed = cli("train", *QUICK.split(), "search=mlp_vs_logreg", "hydra.sweep.dir=s").stdout
    assert re.search(r"No clear difference in accuracy between model=\w+ and model=\w+: .* 95%", printed)
    assert "Winner" not in printed and "val log_loss" in printed and "val loss" not in printed
    assert [row["tied_with_best"] for row in table("s/leaderboard.csv")] == ["True", "True"]
    assert (
        "No clear difference" in cli("report", "s/0", "s/3").stdout + Path("s/0/comparison.html").read_text()
    )

    printed = cli(
        "train",
        "-m",
        "data=mnist_5k",
        "model.hidden=12",
        "trainer.max_epochs=1",
        "optimizer.lr=1e-5,1e-4,0.02",
    ).stdout
    assert "optimizer.lr=0.02 is better than" in printed and "Winner:" in printed and "grid's edge" in printed


def test_each_dataset_and_task_has_its_own_winner_and_the_report_names_only_files(tmp_path):
    patients(100), patients(120, name="u.csv")
    swept = sigmoidlab.train(
        f"-m {QUICK} data.path={tmp_path}/t.csv,{tmp_path}/u.csv model=mlp,autoencoder model.hidden=4,6"
    )
    assert [row["rank"] for row in table(swept.leaderboard_file)] == ["1", "2"] * 4
    assert len(swept.winners) == sum("test" in run.results for run in swept.runs) == 4
    with pytest.raises(UserError, match="a winner for each"):
        sigmoidlab.load(swept)
    pages = (
        sweep_page(swept).html() + comparison_page(dict(zip("ab", swept.winners[::2], strict=True))).html()
    )
    assert "u.csv" in pages and str(tmp_path) not in pages and "different data" in pages


def test_a_search_judges_each_setting_by_all_its_folds():
    patients(200)
    search = (
        "search=optuna search.trials=4 search.first_round=4 search.keep=0.5 optimizer.lr=interval(0.001,0.1)"
    )
    rows = table(sigmoidlab.train(f"{QUICK} model.hidden=8 {search} data.fold=range(5)").leaderboard_file)
    assert [(len(row["trials"].split()), row["status"]) for row in rows] == [(5, "finished")] * 2 + [
        (5, "pruned")
    ] * 2


def test_the_test_set_waits_for_failed_trials(sweep):
    swept = sweep("optimizer.lr=0.0001,0.03")
    for run in swept.runs:
        results = {key: value for key, value in run.results.items() if not key.startswith("test")}
        run.results_file.unlink()
        run.update_results(results)
    (swept.runs[1].folder / "last.ckpt").rename("kept")
    swept.runs[1].update_results({"status": "failed"})
    assert not any("test" in run.results for run in sigmoidlab.train(f"resume={swept.folder}").runs)
    Path("kept").rename(swept.runs[1].folder / "last.ckpt")
    assert ["test" in run.results for run in sigmoidlab.train(f"resume={swept.folder}").runs] == [False, True]
