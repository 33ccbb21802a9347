"""Finding pictures that are copies of one another, though saved in another format, quality or size."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import dct
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sigmoidlab.data.readers.pictures import SUFFIXES

_THUMBNAIL = 8  # frequencies along each side
_SEARCHED = 3  # of those, for the search: a KD-tree is only quick in few dimensions
_NEIGHBOURS = 24
_MOST_COPIES = 10
_NEARER = 0.5  # a copy's distance is under this share of the distance to the next picture
_AT_ONCE = 512


def copy_groups(values: np.ndarray, names: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    """A number for each picture, which it shares with its copies."""
    thumbnails = np.concatenate([_thumbnails(values[k : k + _AT_ONCE]) for k in _starts(len(values))])
    rows = np.arange(len(values))
    same_look = _first_alike([thumbnail.tobytes() for thumbnail in thumbnails])
    same_name = _first_alike([_without_suffix(name) for name in names])

    distinct = np.unique(same_look)
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    near = distinct[_near_pairs(thumbnails[distinct], sizes[classes[distinct]])]
    links = np.hstack([[rows, same_look], [rows, same_name], near])
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]


def copies_note(groups: np.ndarray, names: Sequence[str]) -> list[str]:
    first = _first_alike(groups.tolist())
    if not len(copies := np.flatnonzero(first != np.arange(len(first)))):
        return []
    return [
        f"{len(copies):,} of {len(names):,} pictures look like copies, such as {names[copies[0]]} of "
        f"{names[first[copies[0]]]}. A picture and its copies stay on one side of the split."
    ]


def _thumbnails(values: np.ndarray) -> np.ndarray:
    """The lowest frequencies of the brightness, which survive JPEG and resizing."""
    luma = [0.299, 0.587, 0.114] if values.shape[1] == 3 else [1.0]
    grey = np.einsum("nchw,c->nhw", values, luma)
    across = dct(grey, axis=2, norm="ortho")[:, :, :_THUMBNAIL]
    both = dct(across, axis=1, norm="ortho")[:, :_THUMBNAIL]
    return both.round() + 0.0  # whole numbers, which sum alike on every machine; adding 0 turns -0 into 0


def _near_pairs(thumbnails: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """[2, pairs]. Among a picture's neighbours in order of distance, those before a wide gap are copies."""
    count = len(thumbnails)
    coarse = thumbnails[:, :_SEARCHED, :_SEARCHED].reshape(count, -1)
    tree, ranks = KDTree(coarse), np.arange(1, min(_NEIGHBOURS + 1, count) + 1)
    pairs = []
    for start in _starts(count):
        rows = slice(start, start + _AT_ONCE)
        neighbours = tree.query(coarse[rows], ranks, eps=1)[1]
        distances = _distances(thumbnails[rows], thumbnails[neighbours])
        ordered = np.sort(distances)[:, : _MOST_COPIES + 1]
        is_gap = ordered[:, :-1] < _NEARER * ordered[:, 1:]
        # The gap around a small class of look-alikes does not make them copies.
        is_gap &= ranks[: is_gap.shape[1]] <= class_sizes[rows, None] / 2
        reach = ordered[:, :-1].max(1, where=is_gap, initial=0, keepdims=True)
        row, column = np.nonzero(distances <= reach)
        pairs.append([start + row, neighbours[row, column]])
    first, second = found = np.hstack(pairs)
    # Both must agree, or pictures that are merely alike would be chained together.
    return found[:, np.isin(first * count + second, second * count + first)]


def _distances(thumbnails: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """From each thumbnail to each of its neighbours, without the part that a blur explains."""
    down, across = np.indices(thumbnails.shape[1:])
    difference = neighbours - thumbnails[:, None]
    # Resizing blurs, which takes from each frequency in proportion to its square.
    blur = (neighbours + thumbnails[:, None]) * (down**2 + across**2)
    explained = (difference * blur).sum((2, 3)) ** 2 / (blur**2).sum((2, 3)).clip(1)
    return np.sqrt(((difference**2).sum((2, 3)) - explained).clip(0))


def _first_alike(keys: Sequence[object]) -> np.ndarray:
    first: dict[object, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)])


def _without_suffix(name: str) -> str:
    """Only a picture's suffix: scan.001 and scan.002 are two pictures."""
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def _starts(count: int) -> range:
    return range(0, count, _AT_ONCE)
