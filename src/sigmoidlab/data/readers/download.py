"""Fetching one file from a list of mirrors."""

import hashlib
import http.client
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from tqdm import tqdm

from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import write_atomically

Content = TypeVar("Content")

TIMEOUT_SECONDS = 15
_LARGEST_DOWNLOAD = 200_000_000


def fetch(
    archive: Path,
    read: Callable[[Path], Content | None],
    mirrors: Sequence[str],
    md5: str,
    all_files: Sequence[str],
) -> Content:
    """What `read` finds in `archive`.

    If that is None, downloads it from the first mirror that has it whole.
    """
    if content := read(archive):
        return content
    archive.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(archive.parent / ".lock"):
        if content := read(archive):  # another run fetched it while this one waited for the lock
            return content
        failures = []
        for url in (f"{mirror.rstrip('/')}/{archive.name}" for mirror in mirrors):
            try:
                downloaded = _read(url, archive.name)
            except (OSError, ValueError, http.client.HTTPException) as error:
                failures.append(f"  {url}: {getattr(error, 'reason', error)}\n")
                continue
            # Nothing is written before this check, so an interruption leaves no trace.
            if hashlib.md5(downloaded, usedforsecurity=False).hexdigest() == md5:
                write_atomically(archive, downloaded)
                if content := read(archive):
                    return content
            failures.append(f"  {url}: the file is incomplete or has the wrong checksum\n")
    raise UserError(
        f"{archive.name} is {'damaged' if archive.exists() else 'missing'} and could not be downloaded:\n"
        f"{''.join(failures)}Put these files in {archive.parent}:\n  {' '.join(all_files)}\n"
        "Or give data.mirrors=URL, or data=mnist_5k for 5,000 digits that need no download."
    )


def _read(url: str, name: str) -> bytes:
    content = bytearray()
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        size = int(response.headers.get("Content-Length", 0)) or None
        with tqdm(desc=f"Downloading {name}", total=size, unit="B", unit_scale=True) as bar:
            while len(content) < _LARGEST_DOWNLOAD and (chunk := response.read(1 << 16)):
                content += chunk
                bar.update(len(chunk))
    return bytes(content)
