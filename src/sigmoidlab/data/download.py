"""Fetching one file from a list of mirrors."""

import hashlib
import http.client
import urllib.request
from collections.abc import Sequence

from tqdm import tqdm

TIMEOUT_SECONDS = 15
_LARGEST_DOWNLOAD = 200_000_000


class DownloadError(Exception):
    """No mirror gave the file. The message has a line for each."""


def download(name: str, mirrors: Sequence[str], md5: str) -> bytes:
    """The content stays in memory until it has passed its checksum, so an interruption leaves no trace."""
    failures = []
    for mirror in mirrors:
        url = f"{mirror.rstrip('/')}/{name}"
        try:
            content = _read(url, name)
        except (OSError, ValueError, http.client.HTTPException) as error:
            failures.append(f"  {url}: {getattr(error, 'reason', error)}")
            continue
        if hashlib.md5(content, usedforsecurity=False).hexdigest() == md5:
            return content
        failures.append(f"  {url}: the file is incomplete or has the wrong checksum")
    raise DownloadError("\n".join(failures))


def _read(url: str, name: str) -> bytes:
    content = bytearray()
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        size = int(response.headers.get("Content-Length", 0)) or None
        with tqdm(desc=f"Downloading {name}", total=size, unit="B", unit_scale=True) as bar:
            while len(content) < _LARGEST_DOWNLOAD and (chunk := response.read(1 << 16)):
                content += chunk
                bar.update(len(chunk))
    return bytes(content)
