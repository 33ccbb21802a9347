"""Recordings to separate: WAV files, or a table with a column for each channel."""

import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from sigmoidlab.errors import UserError

_TIME = re.compile(r"(time|timestamp|date|datetime|seconds|counter)(\s*[_(\[].*)?", re.IGNORECASE)
_FIRST = re.compile(r"(t|sample|index|id|)(\s*[(\[].*)?", re.IGNORECASE)  # elsewhere, T may be a temperature
_LABELS = ("class", "label", "target")
_LOUDEST = 0.95  # of full scale


@dataclass(frozen=True)
class Recording:
    values: np.ndarray  # [samples, channels]
    channels: list[str]
    rate: int | None = None  # of audio
    time: tuple[str, list[str]] | None = None  # a table's time column: its name and cells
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
    rates, parts, names = [], [], []
    for path in paths:
        try:
            with warnings.catch_warnings(action="ignore"):  # of chunks that hold no sound
                rate, sound = wavfile.read(path)
        except Exception as error:  # what SciPy raises depends on where the damage lies
            raise UserError(
                f"{path} cannot be read ({error}). Save it as a PCM or floating-point WAV."
            ) from None
        if not sound.size or not np.isfinite(sound).all():
            raise UserError(f"{path} is empty or holds NaN. Save it again.")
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
    return Recording(np.hstack(parts)[:, chosen].astype(np.float64), [names[k] for k in chosen], rates[0])


def _read_table(path: Path, columns: Sequence[str], decimal: str | None) -> Recording:
    from sigmoidlab.data.readers.table import Table  # only tables pay for importing pandas

    table = Table(path, decimal=decimal)
    chosen = [table.named(column) for column in columns]
    table.read()
    names = [(table.names[k] if table.names else "") or f"column {k}" for k in range(table.width)]
    filled = [k for k in range(table.width) if not table.is_empty(k)]

    def is_time(k: int) -> bool:
        name = table.names[k] if table.names else None
        if name is not None and (_TIME.fullmatch(name) or (k == 0 and _FIRST.fullmatch(name))):
            return True
        if table.frame[k].dtype.kind not in "if":
            return table.is_text(k)  # dates, or words
        ticks = np.diff(table.frame[k].to_numpy(float))
        moves = ticks[ticks != 0]
        return len(moves) > 2 and bool((moves > 0).all() or (moves < 0).all())  # it only ever goes one way

    times = [k for k in filled if k not in chosen and is_time(k)]
    labels = [k for k in filled if names[k].casefold() in _LABELS]
    kinds = dict.fromkeys(times, "a time, a count or text") | dict.fromkeys(labels, "a label")
    kinds |= {k: "which is empty" for k in range(table.width) if k not in filled}
    notes = [
        f"Left out {names[k]}, {kind}. --columns chooses others." for k, kind in kinds.items() if not chosen
    ]
    chosen = chosen or [k for k in filled if k not in times + labels]
    if not chosen:
        raise UserError(f"{path} has no column that looks like a signal. Name some with --columns.")
    time = (names[times[-1]], table.frame[times[-1]].astype(str).tolist()) if times else None
    return Recording(
        table.numbers(chosen).astype(np.float64), [names[k] for k in chosen], time=time, notes=notes
    )
