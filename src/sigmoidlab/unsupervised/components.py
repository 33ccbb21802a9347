"""A recording's sources, and the files that show them."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sigmoidlab.errors import UserError
from sigmoidlab.report.figures import draw_separation
from sigmoidlab.runs.files import write_atomically, write_csv
from sigmoidlab.unsupervised.entropy import entropy_by_angle
from sigmoidlab.unsupervised.ica import ICA
from sigmoidlab.unsupervised.signals import Recording, wav_bytes

OUTPUTS = r"source-\d+\.wav|(sources|mixing)\.csv|rebuilt\.(wav|csv)|separation\.png"
MOST_CHANNELS = 512


def separate(recording: Recording, components: int | None, steps: int) -> tuple[ICA, list[str]]:
    """The fitted estimator, and what the user should know about it."""
    samples, channels = recording.values.shape
    if not 2 <= channels <= MOST_CHANNELS or samples < 10 * channels:
        raise UserError(
            f"The recording has {channels:,} channels of {samples:,} samples. "
            f"Give 2 to {MOST_CHANNELS} channels, as columns, with at least ten samples for each."
        )
    if components and components > channels:
        raise UserError(f"{channels} channels hold at most {channels} sources. Lower --components.")
    if not np.ptp(recording.values, 0).any():
        raise UserError("Every channel is constant, so there is nothing to separate. Check the recording.")
    with warnings.catch_warnings(record=True, action="always") as caught:
        ica = ICA(components, max_iter=steps).fit(recording.values)
    notes = [str(warning.message) for warning in caught or ()]
    if spikes := len(ica.spikes_):
        fate = "silenced" if recording.rate else "kept"
        notes.append(
            f"{spikes} samples are huge spikes. They were left out of the fit, and {fate} in the output."
        )
    spread = np.delete(recording.values, ica.spikes_, 0)[:100_000].std(0)
    shares = np.abs(ica.mixing_) / np.where(spread > 0, spread, np.inf)[:, None]
    if len(faint := np.flatnonzero(shares.max(0) < 0.002) + 1):
        notes.append(
            f"Source {', '.join(map(str, faint))} is so faint that it may be only rounding. Try --components."
        )
    return ica, notes


def write_separation(folder: Path, recording: Recording, ica: ICA, remove: Sequence[int]) -> list[Path]:
    """`remove` numbers sources from 1."""
    sources = ica.transform(recording.values)
    names = [f"source-{k + 1}" for k in range(sources.shape[1])]
    if max(remove, default=0) > len(names):
        raise UserError(f"There are only {len(names)} sources. Give --remove numbers from 1 to {len(names)}.")
    folder.mkdir(parents=True, exist_ok=True)
    written: list[Path] = []

    def path(name: str) -> Path:
        written.append(folder / name)
        return written[-1]

    if recording.rate:
        for name, source in zip(names, sources.T, strict=True):
            write_atomically(path(f"{name}.wav"), wav_bytes(source, recording.rate, ica.spikes_, fill=True))
    else:
        clock = {} if recording.time is None else {0: recording.others[recording.time]}
        _write_table(path("sources.csv"), clock, names, sources)
    mixing = [[name, *row] for name, row in zip(recording.channels, ica.mixing_.tolist(), strict=True)]
    write_csv(path("mixing.csv"), [["channel", *names], *mixing])

    if unwanted := sorted({number - 1 for number in remove}):
        # Subtracting keeps whatever lies outside the components.
        rebuilt = recording.values - sources[:, unwanted] @ ica.mixing_[:, unwanted].T
        if recording.rate:
            write_atomically(path("rebuilt.wav"), wav_bytes(rebuilt, recording.rate, ica.spikes_, fill=False))
        else:
            _write_table(path("rebuilt.csv"), recording.others, recording.channels, rebuilt)

    entropies = None
    if len(names) == 2:
        some = np.delete(recording.values, ica.spikes_, 0)[:: max(1, len(sources) // 20_000)]
        entropies = entropy_by_angle(ica.whitening_ @ (some - ica.mean_).T, np.radians(np.arange(181)))
    draw_separation(
        path("separation.png"), recording.values, recording.channels, sources, recording.rate, entropies
    )
    return written


def _write_table(
    path: Path, others: dict[int, tuple[str, list[str]]], names: Sequence[str], values: np.ndarray
) -> None:
    """`others` are further columns, by their places."""
    columns = list(zip(names, values.T.tolist(), strict=True))
    for place, column in sorted(others.items()):
        columns.insert(place, column)
    write_csv(path, zip(*([name, *cells] for name, cells in columns), strict=True))
