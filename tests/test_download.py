import gzip
import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from helpers import idx_bytes
from torchvision import datasets

from sigmoidlab import UserError
from sigmoidlab.config import settings
from sigmoidlab.data.readers import download, mnist
from sigmoidlab.data.sources import load_dataset

RANDOM = np.random.default_rng(0)
ARRAYS = [
    RANDOM.integers(0, 256, (120, 28, 28)),
    np.arange(120) % 10,
    RANDOM.integers(0, 256, (20, 28, 28)),
    np.arange(20) % 10,
]
CONTENTS = {name: idx_bytes(array) for name, array in zip(mnist.FILES, ARRAYS, strict=True)}
ARCHIVES = {f"{name}.gz": gzip.compress(content) for name, content in CONTENTS.items()}


class Mirror(BaseHTTPRequestHandler):
    """The first folder of the path says how it behaves."""

    def do_GET(self):
        _, behaviour, name = self.path.split("/")
        self.server.requests.append(self.path)
        if behaviour == "absent":
            return self.send_error(404)
        content = ARCHIVES[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if behaviour == "silent":
            return time.sleep(1)
        self.wfile.write({"good": content, "cut": content[:20], "wrong": content[::-1]}[behaviour])

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    digests = tuple(hashlib.sha256(content).hexdigest() for content in CONTENTS.values())
    monkeypatch.setitem(mnist.SOURCES, "mnist", mnist.Source("MNIST", mnist.DIGITS, digests))
    monkeypatch.setattr(
        datasets.MNIST, "resources", [(n, hashlib.md5(a).hexdigest()) for n, a in ARCHIVES.items()]
    )
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.raw = [], tmp_path / "MNIST" / "raw"

        def load(*behaviours):
            urls = tuple(f"http://127.0.0.1:{server.server_port}/{behaviour}" for behaviour in behaviours)
            return load_dataset(settings.Data("mnist", root=str(tmp_path), mirrors=urls))

        server.load = load
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_shows_progress_and_leaves_torchvisions_layout(mirror, tmp_path, capsys):
    dataset = mirror.load("good")
    assert "Downloading train-images" in capsys.readouterr().err
    assert [len(rows) for rows in dataset.split()] == [110, 10, 20]
    official = datasets.MNIST(tmp_path, train=False)
    assert np.array_equal(dataset.samples[dataset.split().test], official.data.flatten(1))


def test_bad_mirrors_are_passed_over(mirror):
    assert len(mirror.load("absent", "cut", "wrong", "good").labels) == 140


@pytest.mark.parametrize(
    ("behaviour", "cause"), [("absent", "Not Found"), ("cut", "incomplete"), ("silent", "timed out")]
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(mirror, behaviour, cause):
    with pytest.raises(UserError, match=cause) as error:
        mirror.load(behaviour)
    assert str(mirror.raw) in str(error.value)
    assert "data=mnist_5k" in str(error.value)
    assert not list(mirror.raw.glob("t*"))


@pytest.mark.parametrize("files", [ARCHIVES, CONTENTS])
def test_files_in_place_need_no_network(mirror, files):
    mirror.raw.mkdir(parents=True)
    for name, content in files.items():
        (mirror.raw / name).write_bytes(content)
    mirror.load("good")
    assert mirror.requests == []


@pytest.mark.parametrize(("suffixes", "downloads"), [([""], 0), (["", ".gz"], 1)])
def test_truncated_files_are_repaired(mirror, suffixes, downloads):
    checksum = mirror.load("good").checksum
    name = mnist.FILES[2]
    for suffix in suffixes:
        path = mirror.raw / f"{name}{suffix}"
        path.write_bytes(path.read_bytes()[:8192])
    assert mirror.load("good").checksum == checksum
    assert (mirror.raw / name).read_bytes() == CONTENTS[name]
    assert len(mirror.requests) == 4 + downloads


def test_two_runs_at_once_download_each_file_once(mirror):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(mirror.load, ["good", "good"])
    assert first.checksum == second.checksum
    assert len(mirror.requests) == 4
