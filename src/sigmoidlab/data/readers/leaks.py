"""Columns that give the label away. Training stops at one, since its scores would mean nothing."""

import numpy as np

from sigmoidlab.config import settings
from sigmoidlab.data.readers.table import Table
from sigmoidlab.data.schema import listed, setting
from sigmoidlab.errors import UserError


def check_label_is_hidden(table: Table, label: int, inputs: list[int], data: settings.Data) -> None:
    """Stops at a label that is one of several one-hot columns, or that another column repeats."""
    codes, classes = table.words(label)
    if len(codes) < 30 or len(classes) > len(codes) / 4:
        return
    firsts = np.unique(codes, return_index=True)[1]

    def is_flag(k: int) -> bool:
        return table.columns[k].dtype.kind != "O" and bool(np.isin(table.columns[k], (0, 1)).all())

    def repeats_it(cells: np.ndarray) -> bool:
        is_tied = (cells[:30] == cells[firsts[codes[:30]]]).all() and (cells == cells[firsts[codes]]).all()
        return bool(is_tied) and len(set(cells[firsts].tolist())) == len(classes) > 1

    telling = [k for k in inputs if repeats_it(table.columns[k])]
    if not telling and is_flag(label):
        total = table.columns[label].astype(np.int64)
        for step in (-1, 1):
            k = label + step
            while total.min() < 1 and k in inputs and is_flag(k) and (total + table.columns[k]).max() == 1:
                total, telling, k = total + table.columns[k], [*telling, k], k + step
        telling = sorted(telling) if total.min() == 1 else []
    if names := [table.title(k) for k in telling]:
        raise UserError(
            f"In {table.name}, the label {table.title(label)!r} is given away by column {listed(names, 30)}. "
            f"If they are one-hot classes, join them in one column. Or leave them out with\n  "
            f"{_adding(table, data, 'ignore', telling)}\ndata.features= keeps them."
        )


def check_none_counts_sorted_rows(table: Table, label: int, numbers: list[int], data: settings.Data) -> None:
    """In a file that is sorted by class, a count or a clock gives the class away. So does a true cause."""
    codes, classes = table.words(label)
    if len(codes) < 30 or np.count_nonzero(np.diff(codes)) > len(classes) + len(codes) / 20:
        return
    for k in numbers:
        steps = np.diff(table.numbers(k).astype(np.float64))
        if (steps > 0).all() and (np.allclose(steps, steps[0]) or not (steps % 1).any()):
            raise UserError(
                f"In {table.name}, column {table.title(k)!r} rises with every row, "
                "and the rows are sorted by class. "
                f"If it only counts them, give {_adding(table, data, 'ignore', [k])}, and else "
                f"{_adding(table, data, 'features', [k])}"
            )


def _adding(table: Table, data: settings.Data, key: str, columns: list[int]) -> str:
    return setting(key, [table.title(k) for k in sorted({*table.all_named(getattr(data, key)), *columns})])
