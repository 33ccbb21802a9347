import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmoidlab.data.readers import mnist
from sigmoidlab.data.splits import Samples, assemble


def test_the_sorted_sample_is_split_evenly_by_class():
    dataset = mnist.load_sample()
    counts = [np.bincount(dataset.labels[rows]).tolist() for rows in dataset.split()]
    assert counts == [[400] * 10, [50] * 10, [50] * 10]


def test_folds_report_each_sample_once_and_choose_on_other_rows():
    dataset = mnist.load_sample()
    reported = [dataset.rows("val", fold, 5) for fold in range(5)]
    assert sorted(np.concatenate([*reported, dataset.split().test])) == list(range(5000))
    for fold, rows in enumerate(reported):
        assert sorted(np.concatenate([rows, *dataset.split(fold, 5)])) == list(range(5000))


def split_of(samples, labels, **more):
    return assemble("", Samples(np.asarray(samples, float), list(map(str, labels)), **more)).split()


@given(seed=st.integers(0, 1000), classes=st.integers(2, 6))
def test_copied_measurements_and_groups_stay_on_one_side_and_classes_in_proportion(seed, classes):
    random = np.random.default_rng(seed)
    origins, groups = random.integers(0, 400, 600), np.arange(600)
    samples, labels = random.normal(size=(400, 4)).round(2)[origins], origins % classes
    groups[(labels == 0) & (origins < 30)] = 0
    split = split_of(samples, labels, groups=groups)
    for key in (origins, groups):
        assert sum(len(set(key[rows])) for rows in split) == len(set(key))
    for rows, share in zip(split, (0.8, 0.1, 0.1), strict=True):
        assert np.abs(np.bincount(labels[rows]) - np.bincount(labels) * share).max() < 15


def test_an_oversampled_minority_stays_on_one_side():
    origins = np.r_[np.arange(300), 300 + np.arange(300) % 8]
    split = split_of(np.random.default_rng(0).normal(size=(308, 10))[origins], origins >= 300)
    assert sum(len(set(origins[rows])) for rows in split) == 308


@given(seed=st.integers(0, 1000), kind=st.sampled_from(["six patterns", "xor", "one common row"]))
def test_a_pattern_that_recurs_by_nature_is_on_every_side(seed, kind):
    random = np.random.default_rng(seed)
    if kind == "one common row":
        samples = random.normal(size=(1000, 6)) * (random.random((1000, 1)) > 0.3)
    else:
        samples = random.integers(0, (2, 2 if kind == "xor" else 3), (1000, 2))
    split = split_of(samples, samples[:, :2].sum(1) > 0.5)
    assert list(map(len, split)) == pytest.approx([800, 100, 100], abs=3)
    assert all((samples[rows] == 0).all(1).any() for rows in split)
