import pytest
import torch
from helpers import checkpoint, curve, reference_loss, sequential

from sigmoidlab import DataModule, UserError
from sigmoidlab.config import settings
from sigmoidlab.models.losses import LOSSES
from sigmoidlab.stack.gradient_free import GRADIENT_FREE
from sigmoidlab.stack.network import StackedNetwork


@pytest.mark.parametrize("name", GRADIENT_FREE)
def test_a_change_is_kept_only_if_the_loss_falls(name):
    torch.manual_seed(0)
    x, labels = torch.randn(1, 50, 3, dtype=torch.float64), torch.randint(2, (50,))
    y = torch.eye(2, dtype=torch.float64)[labels][None]
    network = StackedNetwork(torch.randn(1, 26, dtype=torch.float64), [3, 4, 2], "sigmoid")
    optimizer = GRADIENT_FREE[name](network, settings.Optimizer(name, scale=1.0, candidates=5))
    plain, losses = sequential([3, 4, 2]).double(), []
    for _ in range(40):
        torch.nn.utils.vector_to_parameters(network.parameters[0].clone(), plain.parameters())
        losses.append(reference_loss("bce", plain(x[0]), labels).item())
        optimizer.step(x, y, LOSSES["bce"], 1.0)
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0]


def test_step_neurons_learn_by_hill_climbing_and_refuse_a_gradient(train):
    words = ("model.activation=step", "model.hidden=[24]", "trainer.max_epochs=15")
    assert train(*words, "optimizer=hill_climb").results["val"]["accuracy"] > 0.4
    with pytest.raises(UserError, match="slope is zero"):
        train(*words)


def test_gradient_norms_and_saturation_match_a_plain_network(train):
    run = train("experiment=textbook", "model.hidden=12", "optimizer.lr=5", "trainer.max_epochs=1")
    plain = sequential([784, 12, 12, 10])
    plain.load_state_dict(checkpoint(run.folder)["state_dict"])
    x, labels = next(iter(DataModule("mnist_5k", batch_size=32, seed=0).train_dataloader()))
    reference_loss("mse", plain(x := x.flatten(1)), labels).backward()
    for layer in (1, 2, 3):
        a = plain[: 2 * layer - 1](x).sigmoid()
        expected = (
            plain[2 * layer - 2].weight.grad.norm().item(),
            ((a < 0.02) | (a > 0.98)).float().mean().item(),
        )
        logged = (curve(run.folder, f"{tag}/layer{layer}")[0][1] for tag in ("gradient_norm", "saturated"))
        assert tuple(logged) == pytest.approx(expected, rel=1e-3)
