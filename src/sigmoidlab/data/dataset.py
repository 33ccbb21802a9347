"""Labelled samples in memory, and their fixed split into training, validation and test parts."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sigmoidlab.data.scaling import Scaling, centring, standardising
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
    Identical samples share one place, so that no split separates them.
    """

    name: str
    samples: np.ndarray  # [rows, features]: uint8 pixels, or a table's float64 values
    labels: np.ndarray  # [rows]; indices into `classes`
    classes: tuple[str, ...]
    shape: tuple[int, ...]  # of one sample: (channels, height, width), or (features,)
    places: np.ndarray  # [rows]
    test_end: int
    val_end: int
    columns: dict[str, Any] = field(default_factory=dict)  # of a table: `features`, `label`, `label_at`
    notes: tuple[str, ...] = ()  # what the reader decided or left out, for the user to see
    known_form: str | None = None  # where it was prepared for a trained network
    _fitted: dict[Any, Any] = field(
        default_factory=dict, init=False, repr=False
    )  # shared by a sweep's trials

    @property
    def is_pictures(self) -> bool:
        return len(self.shape) == 3

    def split(self, fold: int | None = None, folds: int = 1) -> Split:
        """With a `fold`, validation is that share of everything outside the test part."""
        if (fold, folds) not in self._fitted:
            self._fitted[fold, folds] = self._split(fold, folds)
        return self._fitted[fold, folds]

    def _split(self, fold: int | None, folds: int) -> Split:
        start, end = self.test_end, self.val_end
        if fold is not None:
            pool = len(self.labels) - self.test_end
            start, end = (self.test_end + pool * k // folds for k in (fold, fold + 1))
        test = self.places < self.test_end
        val = (start <= self.places) & (self.places < end)
        split = Split(*map(np.flatnonzero, (~test & ~val, val, test)))
        if not all(map(len, split)):
            raise UserError(
                "The data has too few distinct samples to keep some for validation and testing. "
                f"Add more{'' if fold is None else ', or lower data.folds'}."
            )
        return split

    def scaling(self, fold: int | None = None, folds: int = 1) -> Scaling:
        """Fitted on the training part."""
        if (key := ("scaling", fold, folds)) not in self._fitted:
            fit = centring if self.is_pictures else standardising
            self._fitted[key] = fit(self.samples, self.split(fold, folds).train)
        return self._fitted[key]

    @cached_property
    def checksum(self) -> str:
        crc = 0
        for array in (self.samples, self.labels, self.places):
            crc = zlib.crc32(np.ascontiguousarray(array).data, crc)
        return f"crc32:{crc:08x}"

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
        return {
            "name": self.name,
            "checksum": self.checksum,
            "form": self.form,
            "shape": list(self.shape),
            "classes": list(self.classes),
            **self.columns,
        }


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
