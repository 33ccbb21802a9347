"""A map of a dataset, and the files that show it."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA

from sigmoidlab.data.dataset import Dataset
from sigmoidlab.data.scaling import PIXELS
from sigmoidlab.errors import UserError
from sigmoidlab.report.figures import draw_map
from sigmoidlab.runs.files import write_atomically, write_csv
from sigmoidlab.unsupervised.ica import ICA
from sigmoidlab.unsupervised.lle import LLE

OUTPUTS = r"embedding\.(csv|png)|projector_config\.pbtxt|(vectors|labels)\.tsv"
MOST_LLE_SAMPLES = 50_000


class Embedding(NamedTuple):
    title: str
    rows: np.ndarray  # of the dataset
    points: np.ndarray  # [rows, dimensions]


def some_rows(dataset: Dataset, count: int) -> np.ndarray:
    """The head of the dataset's queue: held-out samples first, with the classes in proportion."""
    return np.sort(np.argsort(dataset.places, kind="stable")[:count])


def by_method(
    method: str, dataset: Dataset, samples: int, dimensions: int, neighbours: int
) -> tuple[Embedding, list[str]]:
    rows = some_rows(dataset, samples)
    if method == "lle" and len(rows) > MOST_LLE_SAMPLES:
        raise UserError(
            f"LLE's memory grows faster than its samples. Give --samples up to {MOST_LLE_SAMPLES:,}."
        )
    values = (PIXELS if dataset.is_pictures else dataset.scaling())(dataset.samples[rows])
    estimator = ICA(dimensions) if method == "ica" else LLE(dimensions, n_neighbors=neighbours)
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            points = estimator.fit_transform(values)
    except ValueError as error:
        raise UserError(f"{error} Change --dimensions or --samples.") from None
    return Embedding(f"{dataset.name} by {method.upper()}", rows, points), [
        str(w.message) for w in caught or ()
    ]


def write_embedding(folder: Path, embedding: Embedding, dataset: Dataset) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    points, labels = embedding.points, dataset.labels[embedding.rows]
    names, vectors = [dataset.classes[k] for k in labels], points.tolist()
    header = ["sample", "label", *(f"x{k + 1}" for k in range(points.shape[1]))]
    rows = (
        [row, name, *vector]
        for row, name, vector in zip(embedding.rows.tolist(), names, vectors, strict=True)
    )
    write_csv(folder / "embedding.csv", [header, *rows])

    if min(points.shape) > 2:
        flat, axis = PCA(2, svd_solver="full").fit_transform(points), "principal component"
    else:
        flat, axis = np.pad(points, ((0, 0), (0, 1)))[:, :2], "dimension"
    draw_map(folder / "embedding.png", flat, labels, dataset.classes, embedding.title, axis)

    projector = {
        "vectors.tsv": ("\t".join(f"{value:.6g}" for value in vector) for vector in vectors),
        "labels.tsv": (" ".join(name.split()) for name in names),
        "projector_config.pbtxt": [
            'embeddings { tensor_name: "embedding" tensor_path: "vectors.tsv" metadata_path: "labels.tsv" }'
        ],
    }
    for name, lines in projector.items():
        write_atomically(folder / name, "".join(f"{line}\n" for line in lines).encode(errors="replace"))
