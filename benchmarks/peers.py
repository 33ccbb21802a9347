"""The peers, each doing the default run's work: 784-128-128-10, 55,000 images, batch 128, Adam, float32.

`python -m benchmarks.peers NAME EPOCHS TRIALS` prints the seconds for one trial's epoch. Each peer has a
process of its own, with its library's default threads and none of sigmoidlab's settings.
"""

import sys
import time
from itertools import pairwise

import numpy as np

from sigmoidlab.config import settings
from sigmoidlab.data.sources import data_root, load_dataset

SIZES = (784, 128, 128, 10)
BATCH, SAMPLES, LR, BETAS, DECAY = 128, 55_000, 0.02, (0.9, 0.95), 0.05
MNIST = settings.Data(name="mnist")


def arrays():
    dataset = load_dataset(MNIST)
    rows = dataset.split().train
    return dataset.samples[rows].astype(np.float32) / 255, dataset.labels[rows]


def seconds_each(epoch, epochs):
    """The median epoch, after one that warms up and compiles."""
    epoch()
    times = []
    for _ in range(epochs):
        start = time.perf_counter()
        epoch()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def sequential(sizes=SIZES):
    from torch import nn

    layers = [module for pair in pairwise(sizes) for module in (nn.Linear(*pair), nn.Sigmoid())]
    return nn.Sequential(*layers[:-1])  # the loss applies the last sigmoid


def torch_device():
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def plain_epoch(model, x, labels, batch, loss):
    """One epoch of the plain loop, as a function: resident tensors, fused Adam, nothing logged."""
    import torch

    torch.set_flush_denormal(True)
    device = torch_device()
    model, x, labels = model.to(device), torch.as_tensor(x).to(device), torch.as_tensor(labels).to(device)
    y = x if loss == "rebuild" else torch.nn.functional.one_hot(labels).float()
    cost = {
        "bce": torch.nn.functional.binary_cross_entropy_with_logits,
        "rebuild": lambda z, y: torch.nn.functional.mse_loss(z.sigmoid(), y),
        "cross_entropy": torch.nn.functional.cross_entropy,
    }[loss]
    optimizer = torch.optim.AdamW(model.parameters(), LR, BETAS, weight_decay=DECAY, fused=True)

    def epoch():
        for rows in torch.randperm(len(x), device=device).split(batch):
            optimizer.zero_grad()
            value = cost(model(x[rows]), y[rows])
            value.backward()
            optimizer.step()
        value.item()

    return epoch


def plain_loop(epochs, trials):
    return seconds_each(plain_epoch(sequential(), *arrays(), BATCH, "bce"), epochs)


def stock_lightning(epochs, trials):
    """torchvision's DataLoader, ToTensor and Normalize, a logged metric, validation and checkpoints."""
    import tempfile

    import lightning
    import torch
    import torchmetrics
    from torchvision import datasets, transforms

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = sequential()
            self.train_accuracy, self.val_accuracy = (
                torchmetrics.Accuracy("multiclass", num_classes=10) for _ in range(2)
            )

        def step(self, batch, part, accuracy):
            logits = self.model(batch[0].flatten(1))
            targets = torch.nn.functional.one_hot(batch[1], 10).float()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets)
            accuracy(logits, batch[1])
            self.log_dict({f"{part}/loss": loss, f"{part}/accuracy": accuracy})
            return loss

        def training_step(self, batch):
            return self.step(batch, "train", self.train_accuracy)

        def validation_step(self, batch):
            self.step(batch, "val", self.val_accuracy)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), LR, BETAS, weight_decay=DECAY)

    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.1307, 0.3081)])
    digits = datasets.MNIST(data_root(MNIST), transform=prepare)
    train, val = torch.utils.data.random_split(digits, [SAMPLES, 5_000])
    loaders = torch.utils.data.DataLoader(train, BATCH, shuffle=True), torch.utils.data.DataLoader(val, BATCH)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        for _ in range(trials):
            lightning.Trainer(max_epochs=epochs, devices=1, default_root_dir=folder).fit(Module(), *loaders)
        return (time.perf_counter() - start) / epochs / trials


def scikit_learn(epochs, trials):
    from sklearn.neural_network import MLPClassifier

    x, labels = arrays()
    model = MLPClassifier(SIZES[1:-1], "logistic", batch_size=BATCH, learning_rate_init=LR, beta_2=BETAS[1])
    return seconds_each(lambda: model.partial_fit(x, labels, classes=range(10)), epochs)


def jax_scan(epochs, trials):
    """jit, scan and vmap, without the time to compile. The trials share their batches, as in a rate sweep."""
    import jax
    import jax.numpy as jnp

    x, labels = arrays()
    x, y = jnp.asarray(x), jnp.eye(10)[labels]
    random = np.random.default_rng(0)
    weights = [
        (jnp.asarray(random.normal(0, 0.05, (trials, *pair)), jnp.float32), jnp.zeros((trials, pair[1])))
        for pair in pairwise(SIZES)
    ]

    def loss(layers, a, targets):
        for w, b in layers:
            z = a @ w + b
            a = jax.nn.sigmoid(z)
        return (jax.nn.softplus(z) - targets * z).sum(1).mean()

    def step(state, rows):
        w, m, v, t = state
        g = jax.vmap(jax.grad(loss), (0, None, None))(w, x[rows], y[rows])
        m = jax.tree.map(lambda m, g: BETAS[0] * m + (1 - BETAS[0]) * g, m, g)
        v = jax.tree.map(lambda v, g: BETAS[1] * v + (1 - BETAS[1]) * g * g, v, g)
        rate, correction = LR / (1 - BETAS[0] ** t), 1 - BETAS[1] ** t
        w = jax.tree.map(
            lambda w, m, v: w * (1 - LR * DECAY) - rate * m / (jnp.sqrt(v / correction) + 1e-8), w, m, v
        )
        return (w, m, v, t + 1), None

    whole = SAMPLES // BATCH * BATCH

    @jax.jit
    def run(state, order):
        state, _ = jax.lax.scan(step, state, order[:whole].reshape(-1, BATCH))
        return step(state, order[whole:])[0]

    zeros = jax.tree.map(jnp.zeros_like, weights)
    state = (weights, zeros, zeros, jnp.float32(1))

    def epoch():
        nonlocal state
        state = jax.block_until_ready(run(state, random.permutation(SAMPLES)))

    return seconds_each(epoch, epochs) / trials


def product_limit(epochs, trials):
    """An epoch's multiplications at the rate of the best large matrix product that torch offers."""
    import torch

    from sigmoidlab.stack.kernels import product

    side = 2048 if torch_device().type == "cpu" else 8192
    a = torch.randn(side, side, device=torch_device())
    rate = max(side**3 / seconds_each(lambda f=f: f(a, a)[0, 0].item(), 5) for f in (product, torch.mm))
    sizes = [inputs * outputs for inputs, outputs in pairwise(SIZES)]
    return SAMPLES * (3 * sum(sizes) - sizes[0]) / rate  # no error flows back through the first layer


if __name__ == "__main__":
    print(globals()[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3])))
