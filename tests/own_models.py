"""Modules as a user would write them."""

import os
import uuid
from pathlib import Path

import numpy as np
from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger
from torch import nn


class Convolutional(nn.Sequential):
    def __init__(self, outputs, channels=4):
        super().__init__(
            nn.Conv2d(1, channels, 4, stride=4),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Flatten(),
            nn.Linear(channels * 49, outputs),
        )


class Flat(nn.Sequential):
    def __init__(self, inputs, hidden, outputs):
        super().__init__(nn.Flatten(), nn.Linear(inputs, hidden), nn.Sigmoid(), nn.Linear(hidden, outputs))


class TooFewOutputs(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(784, 3))


class Fragile(nn.Sequential):
    """Fails in training, unless the file `mended` exists."""

    def __init__(self, fault):
        super().__init__(nn.Flatten(), nn.Linear(784, 10))
        self.fault = None if Path("mended").exists() else fault

    def forward(self, x):
        if self.training and self.fault == "raises":
            raise RuntimeError("broken on purpose")
        if self.training and self.fault == "dies":
            os._exit(9)
        return super().forward(x)


class Normalised(nn.Sequential):
    def __init__(self, inputs, outputs, width=4):
        super().__init__(
            nn.Flatten(),
            nn.Linear(inputs, width),
            nn.BatchNorm1d(width),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(width, outputs),
        )


class Sigmoids(nn.Sequential):
    def __init__(self, activation="sigmoid"):
        sigma = {"sigmoid": nn.Sigmoid, "relu": nn.ReLU}[activation]
        super().__init__(
            nn.Flatten(), nn.Linear(784, 128), sigma(), nn.Linear(128, 128), sigma(), nn.Linear(128, 10)
        )


class Around(nn.Sequential):
    def __init__(self, inner):
        super().__init__(nn.Flatten(), nn.Linear(784, 10), inner)


class Service(Logger):
    """Stands for a tracking service, whose runs are files."""

    name = "service"

    def __init__(self, run_id=None):
        super().__init__()
        self.run_id = run_id or uuid.uuid4().hex

    @property
    def version(self):
        return self.run_id

    def write(self, line):
        with Path(f"{self.run_id}.service").open("a") as file:
            print(line, file=file)

    def log_hyperparams(self, params):
        self.write("started")

    def log_metrics(self, metrics, step=None):
        if "val/accuracy" in metrics:
            self.write("validated")

    def finalize(self, status):
        self.write(status)


class Interrupt(Callback):
    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == 1 and not Path("mended").exists():
            raise KeyboardInterrupt


class Histogram(Callback):
    def on_train_epoch_end(self, trainer, module):
        trainer.logger.experiment.add_histogram("w", next(module.parameters()))

    def state_dict(self):
        return {"mean": np.float64(0.5)}
