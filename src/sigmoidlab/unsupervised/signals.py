"""Recordings to separate: WAV files, or a table with a column for each channel."""

import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.io import wavfile

from sigmoidlab.errors import UserError

if TYPE_CHECKING:
    from sigmoidlab.data.readers.table import Table

_TIME = re.compile(r"(time|timestamps?|date|datetime|seconds|counter)(\s*[_(\[].*)?", re.IGNORECASE)
_FIRST = re.compile(r"(t|sample|index|id|)(\s*[(\[].*)?", re.IGNORECASE)  # elsewhere, T may be a temperature
_MARKER = re.compile(r"(class|label|target|marker|event|trigger|stim(ulus)?)s?[ _]?\d*", re.IGNORECASE)
_CLOCK = "a time, a count or text"
_LOUDEST = 0.95  # of full scale


@dataclass(frozen=True)
class Recording:
    values: np.ndarray  # [samples, channels]
    channels: list[str]
    rate: int | None = None  # of audio
    others: dict[int, tuple[str, list[str]]] = field(default_factory=dict)  # columns that are no channels
    time: int | None = None  # which of them is the clock
    notes: list[str] = field(default_factory=list)


def read_recording(
    paths: Sequence[Path], columns: Sequence[str] = (), decimal: str | None = None
) -> Recording:
    """`columns` are names, or numbers from 0."""
    is_audio = []
    for path in paths:
        with path.open("rb") as file:
            is_audio.append(file.read(4) in (b"RIFF", b"RIFX", b"RF64"))
    if all(is_audio):
        return _read_audio(paths, columns)
    if len(paths) > 1 or paths[0].suffix.lower() == ".wav":
        raise UserError(f"{paths[is_audio.index(False)]} is not a WAV file. Give WAV files, or one table.")
    return _read_table(paths[0], columns, decimal)


def wav_bytes(values: np.ndarray, rate: int, spikes: np.ndarray, fill: bool) -> bytes:
    """16-bit audio that never clips. With `fill`, quiet sound is raised too.

    The rows in `spikes` are silenced, or they would set the volume for all the rest.
    """
    values = values.copy()
    values[spikes] = 0
    peak = np.abs(values).max()
    gain = _LOUDEST / peak if peak > 1 or (fill and peak) else 1
    wavfile.write(file := io.BytesIO(), rate, np.round(values * (gain * 32767)).astype(np.int16))
    return file.getvalue()


def _read_audio(paths: Sequence[Path], columns: Sequence[str]) -> Recording:
    rates, parts, names, notes = [], [], [], []
    for path in paths:
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                rate, sound = wavfile.read(path)
        except Exception as error:  # what SciPy raises depends on where the damage lies
            raise UserError(
                f"{path} cannot be read ({error}). Save it as a PCM or floating-point WAV."
            ) from None
        if not sound.size or not np.isfinite(sound).all():
            raise UserError(f"{path} is empty or holds NaN. Save it again.")
        if any("EOF" in str(warning.message) for warning in caught or ()):  # the others are of metadata
            notes.append(f"Warning: {path} is cut short. Only its first {len(sound) / rate:.1f} s are there.")
        if sound.dtype.kind != "f":
            limits = np.iinfo(sound.dtype)
            sound = (sound - (limits.min + limits.max + 1) / 2) / ((limits.max - limits.min + 1) / 2)
        rates.append(rate)
        parts.append(sound.reshape(len(sound), -1))
        names += [path.name] if sound.ndim == 1 else [f"{path.name}:{k}" for k in range(sound.shape[1])]
    for what, values in (("rate", rates), ("length", [len(part) for part in parts])):
        if len(set(values)) > 1:
            listed = ", ".join(f"{path} {value:,}" for path, value in zip(paths, values, strict=True))
            raise UserError(f"The files differ in {what}: {listed}. Resample or trim them to match.")
    if not all(column.isdecimal() and int(column) < len(names) for column in columns):
        raise UserError(f"--columns takes channel numbers from 0 to {len(names) - 1} here.")
    chosen = [int(column) for column in columns] or list(range(len(names)))
    return Recording(
        np.hstack(parts)[:, chosen].astype(np.float64), [names[k] for k in chosen], rates[0], notes=notes
    )


def _read_table(path: Path, columns: Sequence[str], decimal: str | None) -> Recording:
    from sigmoidlab.data.readers.table_files import read_table  # only tables pay for importing pandas

    table = read_table(path, decimal=decimal)
    chosen = [table.named(column) for column in columns]
    names = [(table.names[k] if table.names else "") or f"column {k}" for k in range(table.width)]
    kinds = {k: kind for k in range(table.width) if k not in chosen and (kind := _other_kind(table, k))}
    notes = [
        f"Left out {names[k]}, {kind}. --columns chooses others." for k, kind in kinds.items() if not chosen
    ]
    chosen = chosen or [k for k in range(table.width) if k not in kinds]
    if not chosen:
        raise UserError(f"{path} has no column that looks like a signal. Name some with --columns.")
    values = np.column_stack([table.numbers(k, "Mend the cell.") for k in chosen]).astype(np.float64)
    for row, k in np.argwhere(np.isnan(values))[:1]:
        raise UserError(f"{table.place(row, chosen[k])} has a gap. Fill it, or remove the row.")
    others = {
        k: (names[k], table.text(k)) for k in range(table.width) if k not in chosen and not table.is_empty(k)
    }
    time = next((k for k in reversed(kinds) if kinds[k] == _CLOCK), None)
    return Recording(values, [names[k] for k in chosen], None, others, time, [*table.notes, *notes])


def _other_kind(table: "Table", k: int) -> str | None:
    """What a column is, if it is no signal."""
    values, words = table.parsed(k)
    name = table.names[k] if table.names else "unnamed"
    if table.is_empty(k):
        return "which is empty"
    if _MARKER.fullmatch(name):
        return "a marker or label"
    if _TIME.fullmatch(name) or (k == 0 and _FIRST.fullmatch(name)) or len(words) > len(values) / 2:
        return _CLOCK
    values = values[np.isfinite(values)].astype(np.float64)
    moves = (steps := np.diff(values))[steps != 0]
    if len(moves) < 3:
        return None
    is_straight = abs(np.corrcoef(values, np.arange(len(values)))[0, 1]) > 0.9999  # though it may jitter
    if is_straight or (moves > 0).all() or (moves < 0).all():
        return _CLOCK
    if (values % 1).any():
        return None
    if (steps == 1).mean() > 0.9:
        return "a counter that wraps"
    return "a marker or label" if (values == 0).mean() > 0.9 and len(np.unique(values)) <= 20 else None
