import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sigmoidlab.data.readers import mnist
from sigmoidlab.data.splits import Samples, assemble


def test_the_sorted_sample_is_split_evenly_by_class():
    dataset = mnist.load_sample()
    counts = [np.bincount(dataset.labels[rows]).tolist() for rows in dataset.split()]
    assert counts == [[400] * 10, [50] * 10, [50] * 10]


def test_folds_validate_each_sample_once_and_never_touch_the_test_part():
    dataset = mnist.load_sample()
    splits = [dataset.split(fold, 5) for fold in range(5)]
    held_out = np.concatenate([split.val for split in splits] + [dataset.split().test])
    assert sorted(held_out) == list(range(5000))
    assert all(sorted(np.concatenate(split)) == list(range(5000)) for split in splits)


@given(seed=st.integers(0, 1000), classes=st.integers(2, 6))
def test_identical_samples_stay_on_one_side_and_classes_stay_in_proportion(seed, classes):
    random = np.random.default_rng(seed)
    samples = random.integers(0, 30, (600, 2)).astype(np.uint8)
    labels = np.minimum(samples[:, 0] // 4, classes - 1).astype(np.int64)
    dataset = assemble("", Samples(samples, labels.astype(str).tolist()))
    parts = [{samples[row].tobytes() for row in rows} for rows in dataset.split()]
    assert sum(map(len, parts)) == len(set.union(*parts))
    for rows in dataset.split():
        assert np.abs(np.bincount(labels[rows]) - np.bincount(labels) * len(rows) / 600).max() < 6
