"""notMNIST's small set, by Yaroslav Bulatov: letters A to J from many fonts."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from sigmoidlab.data.readers.class_folders import Picture
from sigmoidlab.data.readers.download import fetch
from sigmoidlab.data.readers.folder import cached, decode, fingerprint
from sigmoidlab.data.splits import TRAIN, Samples

ARCHIVE = "notMNIST_small.tar.gz"
MIRRORS = ("https://commondatastorage.googleapis.com/books1000/", "http://yaroslavvb.com/upload/notMNIST/")
MD5 = "c9890a473a9769fda4bdf314aaf500dd"
FILES = 18_726


def read_notmnist(root: Path, mirrors: Sequence[str]) -> Samples:
    archive = root / "notMNIST" / ARCHIVE

    pictures = cache(lambda: fetch(archive, _pictures, mirrors or MIRRORS, MD5, [ARCHIVE]))
    if not archive.exists():  # the cache is filed under the archive's fingerprint, so fetch it first
        pictures()
    return cached(root / "cache", str(archive), fingerprint(archive), lambda: decode(pictures(), 28))


def _pictures(archive: Path) -> list[Picture] | None:
    """None unless the archive is whole. gzip's checksum and the count vouch for a repacked copy too."""
    with (
        suppress(FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError),
        tarfile.open(fileobj=io.BytesIO(gzip.decompress(archive.read_bytes()))) as tar,
    ):
        members = sorted(
            {Path(member.name): member for member in tar if member.name.endswith(".png")}.items()
        )
        pictures = [
            Picture(path, path.parent.name, TRAIN, file.read())
            for path, m in members
            if (file := tar.extractfile(m))
        ]
        return pictures if len(pictures) == FILES else None
    return None
