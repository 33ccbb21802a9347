"""A run's curves: metrics.csv and the TensorBoard event file.

Both only grow, and a checkpoint records their sizes. Cutting them back to those sizes on resume leaves curves
with no gap and no repeat. No file stays open and no thread runs, so a sweep may have any number of them.
"""

import io
import os
import time
from pathlib import Path
from typing import Any

from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import metadata, plugin_data_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from sigmoidlab.errors import UserError
from sigmoidlab.runs.scores import METRICS
from sigmoidlab.settings import Config, flatten

_COLUMNS = ("epoch", "step", "forward_passes", "train/lr", "train/loss")


class Logs:
    def __init__(self, folder: Path) -> None:
        self.table = folder / "metrics.csv"
        self.events = folder / "events.out.tfevents.0.sigmoidlab"
        for path in (self.table, self.events):
            if path.is_symlink():  # writing would change a file outside the run
                raise UserError(f"{path} is a link. Replace it with a file, or remove it.")

    def start(self, config: Config, reconstructs: bool, anew: bool) -> None:
        """Unless `anew`, only a file that was deleted begins again."""
        of_classifiers = ["train/accuracy", *(f"val/{name}" for name in METRICS if name != "mse")]
        if anew or not self.table.exists():
            scored = ["val/loss", "val/mse"] if reconstructs else of_classifiers
            self.table.write_text(",".join([*_COLUMNS, *scored]) + "\n")
        if anew or not self.events.exists():
            self.events.write_bytes(b"")
            self._append(Event(file_version="brain.Event:2"), Event(summary=_hyperparameters(config)))

    def sizes(self) -> list[int]:
        return [path.stat().st_size for path in (self.table, self.events)]

    def rewind(self, sizes: list[int]) -> None:
        for path, size in zip((self.table, self.events), sizes, strict=True):
            if path.exists():
                os.truncate(path, min(size, path.stat().st_size))

    def add_row(self, row: dict[str, Any]) -> None:
        with self.table.open("r+") as file:
            columns = file.readline().strip().split(",")
            file.seek(0, os.SEEK_END)
            file.write(
                ",".join("" if row.get(name) is None else f"{row[name]:.12g}" for name in columns) + "\n"
            )

    def add_scalars(self, points: list[tuple[int, dict[str, Any]]]) -> None:
        """Each point is a step and the values, by tag, at that step."""
        events = []
        for step, values in points:
            known = [Summary.Value(tag=tag, simple_value=v) for tag, v in values.items() if v is not None]
            events.append(Event(step=step, summary=Summary(value=known)))
        self._append(*events)

    def add_picture(self, tag: str, picture: Image.Image, step: int) -> None:
        png = io.BytesIO()
        picture.save(png, "PNG")
        image = Summary.Image(width=picture.width, height=picture.height, encoded_image_string=png.getvalue())
        self._append(Event(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=image)])))

    def _append(self, *events: Event) -> None:
        with self.events.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(file).write(event.SerializeToString())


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
