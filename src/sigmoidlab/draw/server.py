"""Serves the page, the network's description, and its reading of a drawing, to this computer alone."""

import json
import math
import os
import re
import threading
from base64 import b64encode
from contextlib import suppress
from hashlib import sha256
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

from PIL import Image

from sigmoidlab.draw.view import PAD, View
from sigmoidlab.errors import UserError

PAGE = files("sigmoidlab.draw").joinpath("page.html").read_text(encoding="utf-8")


def _digest(tag: str) -> str:
    content = PAGE.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
    return f"'sha256-{b64encode(sha256(content.encode()).digest()).decode()}'"


# The browser may run the page's own script and style, and talk to this server. Nothing else.
POLICY = (
    f"default-src 'none'; script-src {_digest('script')}; style-src {_digest('style')}; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Server(ThreadingHTTPServer):
    """With threads, because a browser opens spare connections and leaves them silent."""

    allow_reuse_address = os.name != "nt"  # where it would share a port that is in use

    def __init__(self, view: View, port: int = 0) -> None:
        self.view, self.description = view, view.describe()
        self.reading = threading.Lock()  # a network may hold state, so it reads one drawing at a time
        try:
            super().__init__(("127.0.0.1", port), Handler)
        except OSError as error:
            raise UserError(
                f"Port {port} cannot be used: {error.strerror}. Give another --port, or none for a free one."
            ) from None
        self.url = f"http://127.0.0.1:{self.server_port}/"


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30  # seconds, for a silent connection
    protocol_version = "HTTP/1.1"  # keeps one connection, and so one thread, for all the strokes
    disable_nagle_algorithm = True  # it would hold an answer back for 40 ms

    def do_GET(self) -> None:
        if not self._is_addressed_here():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            self._send(PAGE, "text/html; charset=utf-8")
        elif self.path == "/network":
            self._send(json.dumps(self.server.description))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        """A drawing is one byte of grey for each pixel, so nothing of another length is read."""
        size = math.prod(PAD)
        if not self._is_addressed_here():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path != "/read":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif self.headers["Content-Length"] != str(size) or len(grey := self.rfile.read(size)) != size:
            self.send_error(HTTPStatus.BAD_REQUEST, f"A drawing has {size} bytes")
        else:
            with self.server.reading:
                answer = self.server.view.read(Image.frombytes("L", PAD, grey))
            self._send(json.dumps(answer))

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each stroke would bury the address."""

    def _is_addressed_here(self) -> bool:
        """Another site could point its own name at 127.0.0.1. Any port passes, so that ssh can forward it."""
        return bool(re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", self.headers.get("Host", "")))

    def _send(self, text: str, kind: str = "application/json") -> None:
        body = text.encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")  # the next run may be served on the same port
        self.end_headers()
        self.wfile.write(body)
