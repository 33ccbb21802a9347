"""A run's curves: metrics.csv and the TensorBoard event file.

Both only grow, and a checkpoint records their sizes. Cutting them back to those sizes on resume leaves curves
with no gap and no repeat. No file stays open and no thread runs, so a sweep may have any number of them.
"""

import io
import os
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import metadata, plugin_data_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from sigmoidlab.config.keys import Config, flatten
from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import append
from sigmoidlab.runs.folder import EVENTS

# TensorBoard opens on the group that sorts first, so each epoch's point on these curves goes there too.
_FIRST_SCREEN = list(product(("accuracy", "loss", "mse"), ("train", "val")))


class Logs:
    """What is added waits in memory until `flush`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.table = folder, folder / "metrics.csv"
        self.new_rows: list[dict[str, Any]] = []
        self.new_events = io.BytesIO()

    @cached_property
    def events(self) -> Path:
        """Found on first use, when the run's folder has been made."""
        events = next(self.folder.glob(f"*/{EVENTS}"), self.folder / EVENTS)
        for path in {self.table, events, events.parent} - {self.folder}:
            if path.is_symlink():  # writing would change a file outside the run
                raise UserError(f"{path} is a link. Replace it with a file, or remove it.")
        return events

    def start(self, config: Config, columns: Sequence[str], anew: bool) -> None:
        """Unless `anew`, only a file that was deleted begins again."""
        has_events = self.events.exists()
        if anew or not self.table.exists():
            self.table.write_text(",".join(columns) + "\n", encoding="utf-8")
        if anew or not has_events:
            self.events.write_bytes(b"")
            self._add(Event(file_version="brain.Event:2"))
            self._add(Event(summary=_hyperparameters(config)))

    def rewind(self, sizes: list[int]) -> None:
        for path, size in zip((self.table, self.events), sizes, strict=True):
            if path.exists():
                os.truncate(path, min(size, path.stat().st_size))

    def add_row(self, row: dict[str, Any]) -> None:
        self.new_rows.append(row)
        self.add_scalars(
            {f"_curves/{name}_{part}": row.get(f"{part}/{name}") for name, part in _FIRST_SCREEN}, row["step"]
        )

    def add_scalars(self, values: dict[str, Any], step: int) -> None:
        known = [Summary.Value(tag=tag, simple_value=v) for tag, v in values.items() if v is not None]
        self._add(Event(step=step, summary=Summary(value=known)))

    def add_picture(self, tag: str, picture: Image.Image, step: int) -> None:
        picture.save(png := io.BytesIO(), "PNG")
        image = Summary.Image(width=picture.width, height=picture.height, encoded_image_string=png.getvalue())
        self._add(Event(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=image)])))

    def flush(self) -> list[int]:
        """Gives the sizes of the two files."""
        rows, events, self.new_rows, self.new_events = self.new_rows, self.new_events, [], io.BytesIO()
        if rows:
            with self.table.open(encoding="utf-8") as file:
                columns = file.readline().strip().split(",")
            lines = (
                ",".join("" if row.get(c) is None else f"{row[c]:.12g}" for c in columns) for row in rows
            )
            append(self.table, "".join(f"{line}\n" for line in lines).encode())
        append(self.events, events.getvalue())
        return [path.stat().st_size if path.exists() else 0 for path in (self.table, self.events)]

    def _add(self, event: Event) -> None:
        event.wall_time = time.time()
        RecordWriter(self.new_events).write(event.SerializeToString())


def _hyperparameters(config: Config) -> Summary:
    """The run's row in the HParams tab.

    Declaring columns would make TensorBoard take them from one arbitrary run. Undeclared, they are the
    settings and scalars of all runs together.
    """
    start = plugin_data_pb2.SessionStartInfo(start_time_secs=time.time())
    for key, value in flatten(config):
        if type(value) in (int, float):
            start.hparams[key].number_value = value
        elif value is not None:
            start.hparams[key].string_value = str(value)
    described = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(session_start_info=start))
    return Summary(value=[Summary.Value(tag=metadata.SESSION_START_INFO_TAG, metadata=described)])
