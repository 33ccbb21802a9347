"""Class names."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from sigmoidlab.errors import UserError

_YES = {"1", "yes", "y", "true", "t", "positive", "pos", "+", "pass"}
_WHOLE = re.compile(r"([+-]?\d{1,18})([.,]0*)?")


def label_key(name: str) -> tuple[int, int | str]:
    """Equal for spellings of one class, such as 1 and 1.0 or Cat and cat, and sorts numbers as numbers.

    Single letters keep their case: in an alphabet, a and A are two classes.
    """
    name = " ".join(unicodedata.normalize("NFKC", name).split())
    if whole := _WHOLE.fullmatch(name):
        return 0, int(whole[1])
    return 1, name.casefold() if len(name) > 1 else name


def spelling_key(word: str) -> str:
    """Of a category's value. pandas reads 250.10 as a number or as text, depending on the other rows."""
    return str(label_key(word.rstrip("0") if re.fullmatch(r"-?\d+\.\d+", word) else word)[1])


def positive_class(classes: Sequence[str], labels: np.ndarray, given: str | int | None) -> str | None:
    """Of two classes, the one of interest: the one that says yes, unless it is nearly all; else the rarer."""
    keys = [spelling_key(name.strip("'")) for name in classes]
    if given is not None:
        if len(classes) != 2 or (key := spelling_key(str(given).strip("'"))) not in keys:
            raise UserError(f"data.positive names one of two classes. These are {', '.join(classes[:12])}.")
        return classes[keys.index(key)]
    if len(classes) != 2:
        return None
    says_yes = [key.casefold() in _YES for key in keys] if set(keys) != {"1", "2"} else []
    counts = np.bincount(labels, minlength=2)
    if sum(says_yes) == 1 and counts[says_yes.index(True)] <= 0.8 * len(labels):
        return classes[says_yes.index(True)]
    return classes[int(counts[1] <= counts[0])]


def merge_spellings(labels: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray, list[str]]:
    """The classes, each under its commonest spelling; every label's index among them; and notes."""
    spellings = defaultdict(list)
    for spelling, _ in Counter(labels).most_common():
        spellings[label_key(spelling)].append(spelling)
    groups = [spellings[key] for key in sorted(spellings)]
    index = {spelling: k for k, group in enumerate(groups) for spelling in group}
    classes = tuple(
        whole[1] if (whole := _WHOLE.fullmatch(name)) else name for name in (g[0].strip() for g in groups)
    )
    merged = [group for group in groups if len({spelling.strip() for spelling in group}) > 1]
    notes = [f"Read as one class: {', '.join(map(repr, group))}." for group in merged[:10]]
    return classes, np.array([index[label] for label in labels], np.int64), notes
