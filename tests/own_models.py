"""Modules as a user would write them."""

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
