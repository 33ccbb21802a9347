"""The LightningModule, optimizers, metrics and callbacks."""

import os

# MKL's documented mode in which a product's bits do not depend on the number of threads. It is read at MKL's
# first call; where that has passed, `threads.Pacer` notices and keeps to one count.
os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")
