"""Labelled samples in memory, and their fixed split into training, validation and test parts."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sigmoidlab.errors import UserError


class Split(NamedTuple):
    """Row numbers."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples stand in a queue, in which any stretch has the classes in proportion.

    The test part is the places before `test_end`, validation those before `val_end`, and training the rest.
    Identical samples share one place, so that no split separates them.
    """

    name: str
    samples: np.ndarray  # [rows, features]; uint8 pixels
    labels: np.ndarray  # [rows]; indices into `classes`
    classes: tuple[str, ...]
    shape: tuple[int, ...]  # of one sample; (channels, height, width) for a picture
    places: np.ndarray  # [rows]
    test_end: int
    val_end: int

    def split(self, fold: int | None = None, folds: int = 1) -> Split:
        """With a `fold`, validation is that share of everything outside the test part."""
        start, end = self.test_end, self.val_end
        if fold is not None:
            pool = len(self.labels) - self.test_end
            start, end = (self.test_end + pool * k // folds for k in (fold, fold + 1))
        test = self.places < self.test_end
        val = (start <= self.places) & (self.places < end)
        split = Split(*map(np.flatnonzero, (~test & ~val, val, test)))
        if not len(split.train) or not len(split.val):
            raise UserError(
                f"{self.name} has too few distinct samples for this split. Use more, or fewer folds."
            )
        return split

    @cached_property
    def checksum(self) -> str:
        crc = 0
        for array in (self.samples, self.labels, self.places):
            crc = zlib.crc32(np.ascontiguousarray(array).data, crc)
        return f"crc32:{crc:08x}"

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "checksum": self.checksum,
            "shape": list(self.shape),
            "classes": list(self.classes),
        }


def queue_places(samples: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's place in a fixed, shuffled queue with every class spread evenly along it."""
    seen: dict[int, int] = {}
    first_copy = [seen.setdefault(hash(sample.tobytes()), row) for row, sample in enumerate(samples)]
    originals, group, copies = np.unique(first_copy, return_inverse=True, return_counts=True)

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
