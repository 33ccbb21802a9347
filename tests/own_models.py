"""Modules as a user would write them."""

import os
from pathlib import Path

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
