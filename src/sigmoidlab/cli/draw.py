"""`sigmoidlab draw`."""

from contextlib import suppress

from sigmoidlab.cli.options import count, parser_with_run
from sigmoidlab.cli.startup import importing
from sigmoidlab.errors import Stopped


def main(arguments: list[str]) -> None:
    parser = parser_with_run("draw", "Draw digits in a browser, and watch a network read them.")
    parser.add_argument("--port", type=count, default=0, metavar="N", help="by default, any that is free")
    given = parser.parse_args(arguments)
    if given.port > 65535:
        parser.error("argument --port: the highest port is 65535")
    with importing():
        from sigmoidlab.draw.server import Server
        from sigmoidlab.draw.view import View
        from sigmoidlab.inference.model import load

    view = View(load(given.run), given.run.resolve().name)
    with Server(view, given.port) as server, suppress(Stopped):
        print(f"Open {server.url} to draw. Ctrl-C stops.", flush=True)
        server.serve_forever()
