"""Writing files so that neither a crash nor a second process can damage them."""

import csv
import io
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sigmoidlab.errors import UserError

FORMAT = 2
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]*([eE][+-]?\d+)?$)")


def write_atomically(path: Path, content: bytes | memoryview, durable: bool = False) -> None:
    """Readers see the old file or the new one, whole; if `durable`, even after a power cut."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        append(draft, content, durable)  # it lies beside the file, so that the next line is a rename
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def append(path: Path, content: bytes | memoryview, durable: bool = True) -> None:
    with path.open("ab") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_json(path: Path, content: dict[str, Any]) -> None:
    # One line for each key keeps matrices readable, and json's C encoder in use.
    lines = [f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in content.items()]
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode(), durable=True)


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    write_atomically(path, csv_text(rows).encode(errors="replace"))


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers, like -1, do not."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def read_json(path: Path) -> dict[str, Any]:
    try:
        return check_format(json.loads(path.read_bytes()), path)
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it from a copy.") from None


def check_format(content: Any, path: Path) -> dict[str, Any]:
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise UserError(f"{path} was not written by sigmoidlab. Name a folder that a run left.")
    if content["format"] > FORMAT:
        raise UserError(f"{path} has format {content['format']}, newer than {FORMAT}. Upgrade sigmoidlab.")
    return content


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds `folder` for one writer. The system frees the lock when a process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another process is training in {folder}. Wait for it, or stop it.") from None
    try:
        for draft in folder.glob(".*.draft"):
            draft.unlink()
        yield
    finally:
        lock.release()
