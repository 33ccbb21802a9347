import pytest
import torch
from helpers import ACTIVATIONS, reference_loss, sequential
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import one_hot

from sigmoidlab.nets.dense import Dense
from sigmoidlab.nets.kernels import product, sigmoid_
from sigmoidlab.nets.losses import LOSSES


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@given(
    sizes=st.lists(st.integers(2, 9), min_size=2, max_size=5), samples=st.integers(1, 7), shared=st.booleans()
)
def test_gradients_match_autograd(loss, activation, sizes, samples, shared):
    torch.manual_seed(0)
    stack = Dense(sizes, activation, seeds=[1, 2, 3], dtype=torch.float64)
    for bias in stack.biases:
        bias.normal_()
    x = torch.randn(1 if shared else 3, sizes[0], samples, dtype=torch.float64)
    labels = torch.randint(sizes[-1], (len(x), samples))
    y = one_hot(labels, sizes[-1]).mT.double()
    logits, gradients = stack.backpropagate(x, y, LOSSES[loss])

    for trial in range(3):
        plain = sequential(sizes, activation).double()
        plain.load_state_dict(stack.weights_of(trial))
        expected = reference_loss(loss, plain(x[trial % len(x)].T), labels[trial % len(x)])
        expected.backward()
        assert LOSSES[loss].cost(logits, y)[trial].mean().item() == pytest.approx(expected.item(), rel=1e-9)
        wanted = [layer.weight.grad for layer in plain[::2]] + [
            layer.bias.grad[:, None] for layer in plain[::2]
        ]
        torch.testing.assert_close([g[trial] for g in gradients], wanted, rtol=1e-9, atol=1e-12)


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
    torch.testing.assert_close(product(a, b).double(), a.double() @ b.double(), rtol=0, atol=1e-3)


@given(rows=st.integers(1, 400), columns=st.integers(1, 130))
def test_sigmoid_rounds_alike_in_any_stack(rows, columns):
    torch.manual_seed(0)
    z = torch.randn(3, rows, columns)
    stacked = sigmoid_(z.clone())
    torch.testing.assert_close(stacked, z.sigmoid())
    assert all(torch.equal(stacked[t], sigmoid_(z[t : t + 1].clone())[0]) for t in range(3))


def test_saturated_outputs_keep_the_loss_finite():
    z, y = torch.tensor([[[-500.0], [500.0]]]), torch.tensor([[[1.0], [0.0]]])
    assert [LOSSES[name].cost(z, y).item() for name in ("bce", "cross_entropy", "mse")] == [1000, 1000, 2]
