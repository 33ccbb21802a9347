import numpy as np
import pytest
import torch
from helpers import checkpoint, sequential
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from sigmoidlab.data.readers import mnist
from sigmoidlab.models.losses import LOSSES
from sigmoidlab.stack.scores import Classes
from sigmoidlab.training.metrics import Scorer
from sigmoidlab.training.tasks import CLASSIFICATION


def score(logits, labels, loss, names, batch_size=50):
    scorer = Scorer(CLASSIFICATION, loss)
    for batch in zip(logits.split(batch_size), labels.split(batch_size), strict=True):
        scorer.update(batch[0], None, batch[1])
    return scorer.compute(names)


def assert_matches_scikit_learn(scores, outputs, labels):
    predicted = outputs.argmax(1)
    macro = metrics.precision_recall_fscore_support(labels, predicted, average="macro", zero_division=0)
    auc = np.mean([metrics.roc_auc_score(labels == k, outputs[:, k]) for k in np.unique(labels)])
    expected = [metrics.accuracy_score(labels, predicted), *macro[:3], auc]
    names = ("accuracy", "precision", "recall", "f1", "auc")
    assert [scores[name] for name in names] == pytest.approx(expected, abs=1e-5)


@given(
    classes=st.integers(2, 12),
    absent=st.booleans(),
    samples=st.integers(12, 300),
    loss=st.sampled_from(["bce", "cross_entropy", "mse"]),
    scale=st.sampled_from([0.1, 1, 8]),
)
def test_scores_match_scikit_learn(classes, absent, samples, loss, scale):
    torch.manual_seed(samples)
    labels = torch.arange(samples) % classes
    names = [str(k) for k in range(classes + absent)]
    logits = (torch.randn(samples, len(names)) + torch.eye(len(names))[labels]).double() * scale
    scores = score(logits, labels, LOSSES[loss], names)

    outputs = logits.softmax(1) if loss == "cross_entropy" else logits.sigmoid()
    assert_matches_scikit_learn(scores, outputs.numpy(), labels.numpy())
    pair, every = (labels, logits.argmax(1)), range(len(names))
    assert scores["confusion"] == metrics.confusion_matrix(*pair, labels=every).tolist()
    f1 = metrics.f1_score(*pair, labels=every, average=None, zero_division=0)
    assert [scores["classes"][name]["f1"] for name in names] == pytest.approx(f1, abs=1e-6)


def test_a_perfect_model_scores_one_with_a_class_absent():
    labels = torch.arange(90) % 9
    scores = score(torch.eye(10)[labels] * 40 - 20, labels, LOSSES["bce"], mnist.DIGITS)
    assert [scores[name] for name in ("accuracy", "precision", "recall", "f1", "auc")] == [1] * 5
    assert scores["classes"]["9"]["auc"] is None


def test_nan_is_not_scored():
    assert (
        score(torch.full((4, 2), torch.nan), torch.tensor([0, 1, 0, 1]), LOSSES["bce"], "ab")["loss"] is None
    )


@given(
    classes=st.integers(2, 9),
    samples=st.integers(3, 80),
    folds=st.sampled_from([1, 3]),
    loss=st.sampled_from(["bce", "cross_entropy", "mse"]),
)
def test_the_stacks_batched_scores_are_those_of_torchmetrics(classes, samples, folds, loss):
    torch.manual_seed(samples)
    labels = torch.randint(classes, (folds, samples))
    logits = torch.randint(-2, 3, (3, samples, classes)).double()  # with many ties
    logits = logits + 1e-3 * torch.arange(classes)
    batched = Classes(labels.numpy(), classes, torch.device("cpu")).score(logits, LOSSES[loss])
    for trial, row in enumerate(batched):
        scores = score(logits[trial], labels[trial % folds], LOSSES[loss], ())
        expected = [np.nan if scores[name] is None else scores[name] for name in CLASSIFICATION.scores]
        assert row.tolist() == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("batch_size", [7, 128, 5000])
def test_a_runs_results_are_those_of_its_best_checkpoint(train, batch_size):
    run = train(f"data.batch_size={batch_size}", "model.hidden=16")
    plain = sequential([784, 16, 16, 10])
    plain.load_state_dict(checkpoint(run.folder, "best")["state_dict"])
    dataset = mnist.load_sample()
    for part in ("val", "test"):
        rows = getattr(dataset.split(), part)
        outputs = plain(torch.from_numpy(dataset.samples[rows]) / 255).detach().double().sigmoid()
        assert_matches_scikit_learn(run.results[part], outputs.numpy(), dataset.labels[rows])
