import pytest
import torch
from helpers import checkpoint, curve, reference_loss, sequential, table

from sigmoidlab import UserError, settings
from sigmoidlab.data import mnist
from sigmoidlab.data.feed import Feed, Stream
from sigmoidlab.nets.dense import Dense
from sigmoidlab.nets.losses import LOSSES
from sigmoidlab.training.gradient_free import GRADIENT_FREE


@pytest.mark.parametrize("name", GRADIENT_FREE)
def test_a_change_is_kept_only_if_the_loss_falls(name):
    torch.manual_seed(0)
    x, labels = torch.randn(1, 3, 50, dtype=torch.float64), torch.randint(2, (50,))
    y = torch.eye(2, dtype=torch.float64)[labels].T[None]
    network = Dense([3, 4, 2], "sigmoid", [0], torch.float64)
    optimizer = GRADIENT_FREE[name](network, settings.Optimizer(name, scale=1.0, candidates=5))
    plain, losses = sequential([3, 4, 2]).double(), []
    for _ in range(40):
        plain.load_state_dict(network.weights_of(0))
        losses.append(reference_loss("bce", plain(x[0].T), labels).item())
        optimizer.step(x, y, LOSSES["bce"], torch.tensor(1.0))
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0]


def test_the_three_optimizers_rank_as_the_book_says_and_count_their_passes(sweep):
    swept = sweep("search=optimizers", "trainer.max_epochs=15", "model.hidden=24")
    assert [row["optimizer"] for row in table(swept.leaderboard_file)] == [
        "sgd",
        "hill_climb",
        "random_search",
    ]
    passes = [int(table(run.folder / "metrics.csv")[-1]["forward_passes"]) for run in swept.runs]
    assert passes == [15 * 4000 * each for each in (16, 17, 1)]


def test_step_neurons_learn_by_hill_climbing_and_refuse_a_gradient(train):
    words = ("model.activation=step", "model.hidden=[24]", "trainer.max_epochs=15")
    assert train(*words, "optimizer=hill_climb").results["val"]["accuracy"] > 0.4
    with pytest.raises(UserError, match="slope is zero"):
        train(*words)


def test_gradient_norms_and_saturation_match_a_plain_network(train):
    run = train("experiment=textbook", "model.hidden=12", "optimizer.lr=5", "trainer.max_epochs=1")
    plain = sequential([784, 12, 12, 10])
    plain.load_state_dict(checkpoint(run.folder)["state_dict"])
    feed = Feed(mnist.load_sample(), [Stream(0, None, 5)], torch.device("cpu"), torch.float32)
    rows = feed.shuffled(0)[:, :32]
    x = feed.inputs(rows)[0].T
    reference_loss("mse", plain(x), feed.labels[rows[0]]).backward()
    for layer in (1, 2, 3):
        a = plain[: 2 * layer - 1](x).sigmoid()
        expected = (
            plain[2 * layer - 2].weight.grad.norm().item(),
            ((a < 0.02) | (a > 0.98)).float().mean().item(),
        )
        logged = (curve(run.folder, f"{tag}/layer{layer}")[0][1] for tag in ("gradient_norm", "saturated"))
        assert tuple(logged) == pytest.approx(expected, rel=1e-3)
