"""Checkpoints: tensors and plain values only, so that opening one runs no code."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import FORMAT, check_format, write_atomically
from sigmoidlab.runs.migrations import migrate_checkpoint

Checkpoint = dict[str, Any]


def save_checkpoint(path: Path, content: Checkpoint) -> None:
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **content}, buffer)
    write_atomically(path, buffer.getbuffer(), durable=True)


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise UserError(f"The checkpoint {path} is missing. Restore it from a copy, or train a new run.")
    stored = io.BytesIO(path.read_bytes())
    try:
        # torch.load ignores the archive's checksums, and would return damaged weights.
        if zipfile.ZipFile(stored).testzip():
            raise zipfile.BadZipFile
        stored.seek(0)
        content = torch.load(stored, map_location="cpu", weights_only=True)
    except Exception:  # what torch raises depends on where the damage lies
        raise UserError(
            f"The checkpoint {path} is damaged, or holds more than weights. "
            "Restore it from a copy, or train a new run."
        ) from None
    return migrate_checkpoint(check_format(content, path))


def copied(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Copies on the CPU. Saving a view would store the whole stack that it looks into."""
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}
