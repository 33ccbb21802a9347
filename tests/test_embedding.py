from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import assert_same_weights, checkpoint, events, sequential, table
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.neighbors import KNeighborsClassifier

import sigmoidlab
from sigmoidlab import LLE, UserError
from sigmoidlab.cli import embed
from sigmoidlab.data.readers import mnist
from sigmoidlab.inference.evaluate import evaluate, own_part
from sigmoidlab.report.run_page import run_page

ROLL, ALONG = make_swiss_roll(1200, random_state=0)
SAMPLE = mnist.load_sample()
AUTOENCODER = ("model=autoencoder", "model.hidden=24", "model.code=6")


@pytest.mark.parametrize("points", [80, 1000])
def test_lle_matches_scikit_learn_up_to_sign(points):
    ours, theirs = (
        LLE(n_neighbors=12).fit(ROLL[:points]),
        LocallyLinearEmbedding(n_neighbors=12).fit(ROLL[:points]),
    )
    signs = np.sign((ours.embedding_ * theirs.embedding_).sum(0))
    np.testing.assert_allclose(ours.embedding_ * signs, theirs.embedding_, atol=1e-4)
    np.testing.assert_allclose(ours.transform(ROLL[1000:]) * signs, theirs.transform(ROLL[1000:]), atol=1e-4)


def test_two_closed_clusters_with_a_point_between_are_told_apart():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(-9, 1, (80, 3)), random.normal(9, 1, (80, 3)), [0, 0, 0]])
    first = LLE().fit_transform(points)[:, 0]
    assert np.ptp(first[:80]) + np.ptp(first[80:160]) < 0.01 * abs(first[0] - first[80])


def test_duplicates_change_nothing():
    rows = np.concatenate([np.arange(1200), np.zeros(50, int), np.arange(300)])
    np.testing.assert_allclose(LLE().fit_transform(ROLL[rows]), LLE().fit_transform(ROLL)[rows], atol=1e-9)


def test_each_piece_of_a_disconnected_graph_is_unrolled():
    with pytest.warns(UserWarning, match="2 pieces"):
        first, second = np.split(LLE(n_neighbors=12).fit_transform(np.vstack([ROLL, ROLL + 500])), 2)
    assert first[:, 0].max() < second[:, 0].min()
    assert all(abs(spearmanr(piece[:, 0], ALONG).statistic) > 0.99 for piece in (first, second))


@pytest.mark.parametrize("loss", ["mse", "bce"])
def test_an_autoencoder_follows_autograd_and_reports_the_plain_mean_error(train, loss):
    words = (
        *AUTOENCODER,
        f"loss={loss}",
        "trainer.precision=64-true",
        "data.batch_size=4000",
        "optimizer=sgd",
        "schedule=constant",
    )
    before, after = (
        train(*words, "optimizer.lr=0.01", "optimizer.momentum=0", f"trainer.max_epochs={n}") for n in (1, 2)
    )
    plain = sequential([784, 24, 6, 24, 784]).double()
    plain.load_state_dict(checkpoint(before.folder)["state_dict"])
    x, _, test = (torch.from_numpy(SAMPLE.samples[rows] / 255) for rows in SAMPLE.split())
    assert (plain(test).sigmoid() - test).square().mean().item() == pytest.approx(
        before.results["test"]["mse"]
    )

    cost = {"mse": torch.nn.MSELoss, "bce": torch.nn.BCELoss}[loss](reduction="sum")
    (cost(plain(x).sigmoid(), x) / len(x)).backward()
    torch.optim.SGD(plain.parameters(), 0.01).step()
    torch.testing.assert_close(
        checkpoint(after.folder)["state_dict"], dict(plain.state_dict()), rtol=0, atol=1e-9
    )


def test_autoencoders_stack_rank_by_error_and_show_reconstructions(sweep, train):
    swept = sweep(*AUTOENCODER, "optimizer.lr=0.0001,0.02,0.002", "cluster.workers=1")
    rows = table(swept.leaderboard_file)
    assert [row["optimizer.lr"] for row in rows] == ["0.02", "0.002", "0.0001"]
    assert float(rows[0]["test/mse"]) == swept.winner.results["test"]["mse"]
    assert_same_weights(swept.winner.folder, train(*AUTOENCODER).folder)
    assert "reconstructions" in events(swept.winner.folder).Tags()["images"]
    assert "Reconstructions" in [section.title for section in run_page(swept.winner).sections]
    model = sigmoidlab.load(swept)
    assert evaluate(model, own_part(model, "test")) == pytest.approx(swept.winner.results["test"])
    with pytest.raises(UserError, match="names no classes"):
        model.predict(SAMPLE.samples[:1])


def test_an_autoencoder_rebuilds_a_table_of_low_rank():
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 2)) @ random.normal(0, 50, (2, 8))
    pd.DataFrame(values, columns=list("abcdefgh")).assign(label=values[:, 0] > 0).to_csv("t.csv", index=False)
    assert sigmoidlab.train([*AUTOENCODER, "data=csv", "data.path=t.csv"]).results["test"]["mse"] < 0.05


def test_the_lstm_learns_sweeps_and_predicts(sweep):
    swept = sweep("model=lstm", "model.hidden=32", "trainer.max_epochs=4", "optimizer.lr=0.02,0.0001")
    results, rows = swept.winner.results, SAMPLE.split().test
    assert results["parameters"] == 4 * 32 * (28 + 32 + 2) + 330
    predicted = [int(p.label) for p in sigmoidlab.load(swept).predict(SAMPLE.samples[rows])]
    assert np.mean(predicted == SAMPLE.labels[rows]) == results["test"]["accuracy"] > 0.7


@pytest.mark.parametrize(
    ("method", "dimensions"), [("ica", 5), ("lle", 5), ("mlp", 24), ("autoencoder", 6), ("lstm", 24)]
)
def test_a_map_keeps_classes_together_and_feeds_the_projector(train, method, dimensions):
    words = [method, "data=mnist_5k", "--dimensions", "5"]
    if method not in ("ica", "lle"):
        sizes = AUTOENCODER if method == "autoencoder" else ["model.hidden=24"]
        words = [
            str(
                train(
                    f"model={method}",
                    *sizes,
                    "trainer.max_epochs=10" if method == "autoencoder" else "seed=0",
                ).folder
            )
        ]
    embed.main([*words, "--samples", "600", "--output", "map"])
    frame = pd.read_csv("map/embedding.csv")
    assert frame.shape == (600, 2 + dimensions)
    assert np.array_equal(frame["label"], SAMPLE.labels[frame["sample"]])
    points = frame.iloc[:, 2:].to_numpy()
    assert (
        KNeighborsClassifier().fit(points[::2], frame["label"][::2]).score(points[1::2], frame["label"][1::2])
        > 0.35
    )
    np.testing.assert_allclose(np.loadtxt("map/vectors.tsv"), points, rtol=1e-5)
    assert Path("map/embedding.png").exists()
