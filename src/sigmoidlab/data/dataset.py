"""Labelled samples in memory, and their fixed split into training, validation and test parts."""

import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sigmoidlab.data.scaling import Scaling, centring, standardising
from sigmoidlab.data.schema import input_limits
from sigmoidlab.errors import UserError

DIGIT_BOX = 20  # MNIST's digits were fitted into a square of this side,
DIGIT_SHAPE = (1, 28, 28)  # and centred by mass in a picture of this shape
SCORED_AT_ONCE = 1024  # samples in a batch, outside training

Description = dict[str, Any]  # what a run stores of its data


class Split(NamedTuple):
    """Row numbers."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples stand in a queue, in which any stretch has the classes in proportion.

    The test part is the places before `test_end`, validation those before `val_end`, and training the rest.
    Copies, and the members of a group, share one place, so that no split separates them.
    """

    name: str
    samples: np.ndarray  # [rows, features]: uint8 pixels, or a table's float64 values
    labels: np.ndarray  # [rows]; indices into `classes`
    classes: tuple[str, ...]
    shape: tuple[int, ...]  # of one sample: (channels, height, width), or (features,)
    places: np.ndarray  # [rows]
    test_end: int
    val_end: int
    schema: dict[str, Any] = field(default_factory=dict)  # what the reader decided
    notes: tuple[str, ...] = ()  # the same, and what it left out, for the user to see
    names: Any = ()  # of a user's own samples: each one's line, or its file
    holdout: bool = True  # without it, the training part stands in for validation
    format: int = 2  # of the run that it is for
    known_form: str | None = None  # where it was prepared for a trained network
    # Shared by a sweep's trials.
    _fitted: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_pictures(self) -> bool:
        return len(self.shape) == 3

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.classes))

    def split(self, fold: int | None = None, folds: int = 1) -> Split:
        """Validation picks the best epoch, so it never has rows of the `fold`, which is to be reported."""
        if (fold, folds) not in self._fitted:
            self._fitted[fold, folds] = self._split(fold, folds)
        return self._fitted[fold, folds]

    def rows(self, part: str, fold: int | None = None, folds: int = 1) -> np.ndarray:
        """As a run finally reports them. With a `fold`, `val` is its share of all but the test part."""
        if part == "val" and fold is not None:
            return np.flatnonzero(self._stretch(*self._ends(fold, folds)))
        return getattr(self.split(fold, folds), part)

    def _split(self, fold: int | None, folds: int) -> Split:
        test, size = self.places < self.test_end, self.val_end - self.test_end
        val = held_out = self._stretch(0, size)
        if fold is not None:
            start, end = self._ends(fold, folds)
            val = held_out = self._stretch(start, end)
            if self.format > 1:  # format 1 chose on the rows that it reported
                val = self._stretch(end, end + min(size, (len(self.labels) - self.test_end) // 6))
        train = ~(test | val | held_out)
        needed = [train, *([val, test] if self.holdout else []), *([] if fold is None else [held_out])]
        if not all(part.any() for part in needed):
            raise UserError(
                "The data has too few distinct samples to keep some for validation and testing. Add more, "
                f"{'' if fold is None else 'lower data.folds, '}or train on all with data.holdout=false"
            )
        return Split(*map(np.flatnonzero, (train, val if self.holdout else train, test)))

    def _ends(self, fold: int, folds: int) -> tuple[int, int]:
        pool = len(self.labels) - self.test_end
        return pool * fold // folds, pool * (fold + 1) // folds

    def _stretch(self, start: int, end: int) -> np.ndarray:
        """A mask of those places, counted from the end of the test part, and round again."""
        places, pool = self.places - self.test_end, max(1, len(self.labels) - self.test_end)
        return (places >= 0) & ((places - start) % pool < end - start)

    def count_among(self, rows: np.ndarray, values: np.ndarray) -> int:
        """How many of `values` are copies of those rows. A pattern that recurs by nature is none."""
        places = defaultdict(set)
        for row, place in zip(rows.tolist(), self.places[rows].tolist(), strict=True):
            places[hash(self.samples[row].tobytes())].add(place)
        values = values.round().astype(np.uint8) if self.is_pictures else values
        found = [len(places.get(hash(sample.tobytes()), ())) for sample in values]
        sure = sum(count == 1 for count in found)
        # Where most are surely copies, those with a recurring pattern are too.
        return sum(map(bool, found)) if 2 * sure > sum(map(bool, found)) else sure

    def scaling(self, fold: int | None = None, folds: int = 1) -> Scaling:
        """Fitted on the training part."""
        if (key := ("scaling", fold, folds)) not in self._fitted:
            rows = self.split(fold, folds).train
            if self.is_pictures:
                self._fitted[key] = centring(self.samples, rows)
            else:
                limits = input_limits(self.schema) if "columns" in self.schema else None
                self._fitted[key] = standardising(self.samples[rows], limits)
        return self._fitted[key]

    @cached_property
    def checksum(self) -> str:
        return _crc(self.samples, self.labels, self.places)

    @cached_property
    def form(self) -> str:
        """`table`, `picture`, or `digit` where the pictures look prepared as MNIST's were."""
        if self.known_form:
            return self.known_form
        if self.shape != DIGIT_SHAPE:
            return "picture" if self.is_pictures else "table"
        some = self.samples[:: max(1, len(self.samples) // 100)].reshape(-1, *DIGIT_SHAPE[1:])
        return "digit" if np.mean([has_digit_form(pixels) for pixels in some]) > 0.9 else "picture"

    def describe(self) -> Description:
        return self.schema | {
            "name": self.name,
            "checksum": self.checksum,
            # Equal where only the features differ. Format 1 had only the checksum.
            "split": _crc(self.labels, self.places) if self.format > 1 else self.checksum,
            "holdout": self.holdout,
            "form": self.form,
            "shape": list(self.shape),
            "classes": list(self.classes),
        }


def _crc(*arrays: np.ndarray) -> str:
    crc = 0
    for array in arrays:
        crc = zlib.crc32(np.ascontiguousarray(array).data, crc)
    return f"crc32:{crc:08x}"


def check_same_data(stored: Description, loaded: Description) -> None:
    if (stored["checksum"], stored["classes"]) != (loaded["checksum"], loaded["classes"]):
        raise UserError("The data has changed since this run began. Restore it, or start a new run.")


def has_digit_form(pixels: np.ndarray) -> bool:
    """Whether light ink on black fills MNIST's box, with its mass in the middle."""
    if pixels.shape != DIGIT_SHAPE[1:] or pixels.max() < 128:
        return False
    extents = []
    for axis in (0, 1):
        inked = np.flatnonzero(pixels.max(axis) > 32)  # above the ripples of a JPEG
        profile = pixels.sum(axis)
        if abs(profile @ np.arange(len(profile)) / profile.sum() - len(profile) / 2) > 1:
            return False
        extents.append(inked[-1] - inked[0] + 1)
    return bool(DIGIT_BOX - 3 <= max(extents) <= DIGIT_BOX + 1)
