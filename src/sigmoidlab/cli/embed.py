"""`sigmoidlab embed`."""

import argparse
import shlex
import sys
from pathlib import Path

from sigmoidlab.cli.options import add_overwrite, check_output_folder, count
from sigmoidlab.cli.startup import importing
from sigmoidlab.errors import UserError


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("sigmoidlab embed", description="Map a dataset into a few dimensions.")
    parser.add_argument(
        "method", metavar="ica|lle|RUN", help="a run maps its own data, by its code or last hidden layer"
    )
    parser.add_argument(
        "overrides", nargs="*", metavar="data=...", help="for ica and lle: the data, as in training"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--samples", type=count, default=5000, metavar="N", help="how many to map (5000)")
    parser.add_argument("--dimensions", type=count, default=2, metavar="N", help="for ica and lle (2)")
    parser.add_argument("--neighbors", type=count, default=10, metavar="N", help="for lle (10)")
    add_overwrite(parser)
    given = parser.parse_intermixed_args(arguments)
    by_network = given.method not in ("ica", "lle")
    if by_network and given.overrides:
        raise UserError(f"A run maps the data that it was trained on. Remove {given.overrides[0]}.")
    with importing():
        from sigmoidlab.config.program import data_settings
        from sigmoidlab.data.sources import load_dataset
        from sigmoidlab.unsupervised.maps import (
            OUTPUTS,
            Embedding,
            by_method,
            some_rows,
            write_embedding,
        )

    check_output_folder(given.overwrite, given.output, OUTPUTS)
    warnings: list[str] = []
    if by_network:
        from sigmoidlab.inference.model import load  # only a run pays for importing torch

        model = load(given.method)
        dataset = model.dataset()
        rows = some_rows(dataset, given.samples)
        layer = "code" if model.rebuilds else "last hidden layer"
        embedding = Embedding(
            f"{dataset.name} by the network's {layer}", rows, model.code(dataset.samples[rows])
        )
    else:
        dataset = load_dataset(data_settings(given.overrides))
        embedding, warnings = by_method(
            given.method, dataset, given.samples, given.dimensions, given.neighbors
        )
    write_embedding(given.output, embedding, dataset)
    for note in dataset.notes:
        print(note)
    print(f"Mapped {len(embedding.rows):,} samples. Wrote embedding.png and embedding.csv in {given.output}")
    print(f"Projector:  {shlex.join(['tensorboard', '--logdir', str(given.output)])}", flush=True)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
