import numpy as np
import pytest
import torch
from helpers import ACTIVATIONS, assert_same_weights, curve, events, reference_loss, sequential, table
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.nn.functional import one_hot

from sigmoidlab.config import settings
from sigmoidlab.models.losses import LOSSES
from sigmoidlab.stack import kernels, optimizers
from sigmoidlab.stack.network import StackedNetwork

NAMES = ["bce", "cross_entropy", "mse"]


@pytest.mark.parametrize("loss", NAMES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@given(
    sizes=st.lists(st.integers(1, 9), min_size=2, max_size=5), samples=st.integers(1, 7), shared=st.booleans()
)
def test_gradients_match_autograd(loss, activation, sizes, samples, shared):
    assume(sizes[1:] != [1])  # that is the two-class baseline, which test_statistics.py has
    torch.manual_seed(0)
    plains = [sequential(sizes, activation).double() for _ in range(3)]
    rows = torch.stack([torch.nn.utils.parameters_to_vector(plain.parameters()).detach() for plain in plains])
    x = torch.randn(1 if shared else 3, samples, sizes[0], dtype=torch.float64)
    labels = torch.randint(sizes[-1], (len(x), samples))
    y = one_hot(labels, sizes[-1]).double()
    logits, gradients = StackedNetwork(rows, sizes, activation).backpropagate(x, y, loss)

    for trial, plain in enumerate(plains):
        expected = reference_loss(loss, plain(x[trial % len(x)]), labels[trial % len(x)])
        expected.backward()
        for costs in (LOSSES[loss].cost(logits, y), kernels.cost(LOSSES[loss], logits, y)):
            assert costs[trial].mean().item() == pytest.approx(expected.item(), rel=1e-9)
        wanted = [parameter.grad for parameter in plain.parameters()]
        torch.testing.assert_close([g[trial] for g in gradients], wanted, rtol=1e-9, atol=1e-12)


def assert_engines_agree(train, *words):
    words = (
        "trainer.precision=64-true",
        "trainer.log_every_n_steps=5",
        "trainer.limit_train_batches=8",
        *words,
    )
    stack, plain = train(*words), train(*words, "engine=plain")
    assert (stack.results["engine"], plain.results["engine"]) == ("stack", "plain")
    for name in ("last", "best"):
        assert_same_weights(stack.folder, plain.folder, 1e-8, name)
    return stack, plain


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", NAMES)
def test_the_engines_end_with_the_same_weights(train, loss, activation, optimizer):
    words = f"loss={loss} model.activation={activation} optimizer={optimizer} model.hidden=9 test=false"
    assert_engines_agree(train, *words.split())


@pytest.mark.parametrize(
    "overrides",
    [
        "trainer.gradient_clip_val=0.1 schedule=cosine",  # wide enough for the sparse kernel
        "model.hidden=[40,9,9] optimizer=sgd optimizer.weight_decay=0.01 trainer.max_steps=13",
        "model=logreg data.augment=1 data.upstrokes=0.3 trainer.check_val_every_n_epoch=3 data.fold=1",
        "model=autoencoder model.hidden=8 model.code=3 monitor=loss",
    ],
)
def test_the_engines_leave_the_same_folder(train, overrides):
    stack, plain = assert_engines_agree(train, *overrides.split())
    assert {path.name for path in stack.folder.iterdir()} == {path.name for path in plain.folder.iterdir()}
    assert stack.results.keys() == plain.results.keys()
    assert stack.results["test"] == pytest.approx(plain.results["test"])
    for ours, theirs in zip(*(table(run.folder / "metrics.csv") for run in (stack, plain)), strict=True):
        assert {k: float(v or 0) for k, v in ours.items()} == pytest.approx(
            {k: float(v or 0) for k, v in theirs.items()}
        )
    tags = events(plain.folder).Tags()
    assert all(set(events(stack.folder).Tags()[kind]) == set(tags[kind]) for kind in ("scalars", "images"))
    for tag in tags["scalars"]:
        torch.testing.assert_close(curve(stack.folder, tag), curve(plain.folder, tag), rtol=1e-5, atol=1e-6)


@given(
    shape=st.tuples(*[st.sampled_from([1, 10, 88, 130, 300])] * 3),
    trials=st.integers(1, 3),
    flags=st.tuples(*[st.booleans()] * 3),
)
def test_product_is_the_matrix_product(shape, trials, flags):
    torch.manual_seed(0)
    (m, k, n), (shared, transpose_a, transpose_b) = shape, flags
    a, b = torch.randn(trials, m, k), torch.randn(1 if shared else trials, k, n)
    a, b = (t.mT.contiguous().mT if flip else t for t, flip in ((a, transpose_a), (b, transpose_b)))
    bias, expected = torch.randn(trials, 1, m), a.double() @ b.double()
    torch.testing.assert_close(kernels.product(a, b).double(), expected, rtol=0, atol=1e-3)
    torch.testing.assert_close(kernels.product(a[0], b[0]).double(), expected[0], rtol=0, atol=1e-3)
    torch.testing.assert_close(
        kernels.affine(b.mT, a.mT, bias).double(), expected.mT + bias, rtol=0, atol=1e-3
    )


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(1, 30)),
    share=st.sampled_from([0, 0.2, 1]),
)
def test_the_sparse_product_is_the_matrix_product(shape, share):
    torch.manual_seed(0)
    pixels = (torch.randint(256, shape) * (torch.rand(shape) < share)).byte()
    w, delta = torch.randn(shape[2], 4), torch.randn(4, shape[1])
    for x, dense in zip(kernels.compress(pixels, torch.tensor([0.5])), pixels / 2, strict=True):
        torch.testing.assert_close(kernels.affine(x, w, torch.ones(4)), dense @ w + 1, rtol=0, atol=1e-3)
        torch.testing.assert_close(kernels.product(delta, x), delta @ dense, rtol=0, atol=1e-3)


@given(rows=st.integers(1, 400), columns=st.integers(1, 130))
def test_sigmoid_rounds_alike_in_any_stack(rows, columns):
    torch.manual_seed(0)
    z = torch.randn(3, rows, columns)
    torch.testing.assert_close(stacked := kernels.sigmoid(z), z.sigmoid())
    assert all(torch.equal(stacked[t], kernels.sigmoid(z[t : t + 1].clone())[0]) for t in range(3))


def test_saturated_outputs_keep_the_loss_finite():
    z, y = torch.tensor([[-500.0, 500.0]]), torch.tensor([[1.0, 0.0]])
    for cost in (lambda loss: loss.cost(z, y), lambda loss: kernels.cost(loss, z, y)):
        assert [cost(LOSSES[name]).item() for name in NAMES] == [1000, 1000, 2]


@pytest.mark.parametrize("kind", [optimizers.AdamW, lambda *given: optimizers.FusedAdamW(*given, [12])])
def test_each_trial_has_its_own_adamw_settings(kind):
    torch.manual_seed(0)
    trials = [
        settings.Optimizer("adamw", 0.1, 0.0, 0, (0.9, 0.99)),
        settings.Optimizer("adamw", 0.3, 0.2, 0, (0.5, 0.9)),
    ]
    state = torch.zeros(3, 2, 12, dtype=torch.float64)
    alone = [w.clone() for w in state[0].normal_()]
    ours = kind(state, trials, None)
    theirs = [
        torch.optim.AdamW([w], t.lr / 2, t.betas, weight_decay=t.weight_decay)
        for w, t in zip(alone, trials, strict=True)
    ]
    for planned in ours.plan(np.arange(1, 21), np.full(20, 0.5)):
        gradient = torch.randn_like(state[0])
        for w, g, optimizer in zip(alone, gradient, theirs, strict=True):
            w.grad = g.clone()
            optimizer.step()
        ours.step([gradient], planned)
    torch.testing.assert_close(state[0], torch.stack(alone), rtol=0, atol=1e-12)
