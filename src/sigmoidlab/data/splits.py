"""Giving each sample its place in a dataset's queue."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sigmoidlab.data.dataset import Dataset
from sigmoidlab.data.labels import merge_spellings
from sigmoidlab.errors import UserError

TEST, VAL, TRAIN = range(3)
MOST_CLASSES = 2_000
_HELD_OUT = 0.1
_SIDES = (
    dict.fromkeys(("train", "training", "trainval"), TRAIN)
    | dict.fromkeys(("val", "valid", "validation"), VAL)
    | dict.fromkeys(("test", "testing", "t10k"), TEST)
)


@dataclass(frozen=True)
class Samples:
    """What a reader found."""

    values: np.ndarray  # [rows, *shape]
    labels: Sequence[str]
    sides: np.ndarray | None = None  # TEST, VAL or TRAIN for each row, where the files say
    schema: dict[str, Any] = field(default_factory=dict)  # how they were read; a run stores it
    notes: Sequence[str] = ()
    names: Sequence[Any] = ()  # by which the user knows each: its line, or its file
    groups: np.ndarray | None = None  # rows with the same number stay on one side
    cells: np.ndarray | None = None  # [rows, any] by which copies are told, in place of the values


def side_named(name: str) -> int | None:
    """The side that a file's or folder's name has as a word, as in seg_train or t10k-images."""
    words = re.findall("t10k|[A-Z]?[a-z]+|[A-Z]+", name)
    return next((_SIDES[word.lower()] for word in words if word.lower() in _SIDES), None)


def assemble(name: str, found: Samples, holdout: bool = True, format: int = 2) -> Dataset:
    """Keeps the sides that the files give. Each that is missing takes a tenth of the training side."""
    classes, labels, notes = merge_spellings(found.labels)
    _check_classes(classes, labels, notes)
    samples, names = np.ascontiguousarray(found.values).reshape(len(labels), -1), np.asarray(found.names)
    sides = np.full(len(labels), TRAIN) if found.sides is None else found.sides.copy()
    if not holdout:
        sides[sides == VAL] = TRAIN

    if format == 1:  # it took all identical samples for copies
        copy_of = first_copies(samples)
    else:
        cells = samples if found.cells is None else found.cells
        copy_of = _without_natural_repeats(cells, first_copies(cells))
        copy_of = copy_of if found.groups is None else _joined(copy_of, found.groups)
    first_side = np.full(len(labels), TRAIN)
    np.minimum.at(first_side, copy_of, sides)
    if (leaked := sides != first_side[copy_of]).any():
        notes.append(
            f"Left out {leaked.sum():,} samples with a copy or group in the test or validation part."
        )
        samples, labels, sides, copy_of = (array[~leaked] for array in (samples, labels, sides, copy_of))
        names = names[~leaked] if len(names) else names

    places = np.empty(len(labels), np.int64)
    for side in np.unique(sides):
        places[sides == side] = queue_places(copy_of[sides == side], labels[sides == side])
    wanted = max(round(_HELD_OUT * (sides == TRAIN).sum()), len(classes))
    for side in (TEST, VAL) if holdout else ():
        pool = sides == TRAIN
        if side not in sides and pool.any():
            sides[pool & (places < places[pool].min() + wanted)] = side
    ends = np.bincount(sides, minlength=3).cumsum()
    for side in np.unique(sides):
        rows = sides == side
        places[rows] += ends[side] - rows.sum() - places[rows].min()

    if untrained := [classes[k] for k in np.setdiff1d(labels, labels[sides == TRAIN])]:
        notes.append(f"No training samples for: {', '.join(untrained[:10])}.")
    return Dataset(
        name,
        samples,
        labels,
        classes,
        found.values.shape[1:],
        places,
        int(ends[TEST]),
        int(ends[VAL]),
        found.schema,
        (*found.notes, *notes),
        names,
        holdout,
    )


def first_copies(samples: np.ndarray) -> np.ndarray:
    """For each row, the first row that is identical to it."""
    seen: dict[int, int] = {}
    return np.array([seen.setdefault(hash(sample.tobytes()), row) for row, sample in enumerate(samples)])


def _without_natural_repeats(samples: np.ndarray, copy_of: np.ndarray) -> np.ndarray:
    """A row of measurements that comes twice is a copy. A pattern of a few small features just recurs.

    It does so if independent columns would make it about as often, or if it is a large share of all rows,
    or one of a few patterns.
    """
    counts = np.bincount(copy_of)
    repeated = np.flatnonzero(counts > 1)
    chance = np.full(len(repeated), float(samples.dtype != np.uint8))  # pictures do not recur
    for column in samples.T:
        if not (chance * len(samples) > 0.1).any():
            break
        distinct, frequency = np.unique(column, return_counts=True)
        chance *= frequency[np.searchsorted(distinct, column[repeated])] / len(samples)
    times = counts[repeated]
    large_share = 0.15 if np.count_nonzero(counts) > 20 else 0
    recurs = (chance * len(samples) > 0.1 * times) | (times > max(10, large_share * len(samples)))
    return np.where(np.isin(copy_of, repeated[recurs]), np.arange(len(samples)), copy_of)


def _joined(copy_of: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """One number for all rows that copies or groups link."""
    from scipy.sparse import coo_array, csgraph

    _, firsts, group = np.unique(groups, return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(groups)), (copy_of, firsts[group])), shape=[len(groups)] * 2)
    return csgraph.connected_components(links, directed=False)[1][copy_of]


def queue_places(copy_of: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's place in a fixed, shuffled queue with every class spread evenly along it."""
    _, originals, group, copies = np.unique(
        copy_of, return_index=True, return_inverse=True, return_counts=True
    )

    # RandomState's stream is frozen, so that an upgrade of numpy cannot move a sample into the test part.
    shuffled = np.random.RandomState(0).permutation(len(originals))
    shuffled_labels = labels[originals[shuffled]]
    position = np.empty(len(originals))
    for label in np.unique(shuffled_labels):
        members = shuffled[shuffled_labels == label]
        sizes = copies[members]
        position[members] = (sizes.cumsum() - sizes / 2) / sizes.sum()

    order = np.argsort(position, kind="stable")
    places = np.empty(len(originals), np.int64)
    places[order] = copies[order].cumsum() - copies[order]
    return places[group]


def _check_classes(classes: tuple[str, ...], labels: np.ndarray, notes: list[str]) -> None:
    if len(classes) < 2:
        raise UserError(f"The data has only the class {classes[0]!r}. Give at least two.")
    lone = [classes[k] for k, count in Counter(labels.tolist()).items() if count == 1]
    if len(classes) > MOST_CLASSES or len(lone) > len(classes) / 2:
        raise UserError(
            f"The labels take {len(classes):,} values in {len(labels):,} samples, which does not look like "
            f"classes. Give up to {MOST_CLASSES:,} with several samples each; in a table, check data.label."
        )
    if lone:
        notes.append(f"Only one sample, perhaps a slip or a row of totals: {', '.join(lone[:10])}.")
