"""The one LightningModule: a stack of trials that advance together.

Lightning's cost for each batch is that of a whole step here, so its "batch" is a block of minibatches.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from sigmoidlab.data.dataset import Dataset
from sigmoidlab.data.feed import Feed, Stream, derived_seed
from sigmoidlab.errors import UserError
from sigmoidlab.nets.build import build_network, choose_loss
from sigmoidlab.nets.dense import Dense
from sigmoidlab.runs.checkpoints import Checkpoint, copied
from sigmoidlab.runs.scores import Scores
from sigmoidlab.settings import Model, Settings
from sigmoidlab.training.device import choose_dtype
from sigmoidlab.training.gradient_free import GRADIENT_FREE, GradientFree
from sigmoidlab.training.inside import look_inside
from sigmoidlab.training.metrics import score, score_reconstruction
from sigmoidlab.training.optimizers import clip_, make_optimizer, rate_factor
from sigmoidlab.training.replay import Replay
from sigmoidlab.training.threads import Pacer, thread_counts

_SCORED_AT_ONCE = 256  # small enough to stay in a core's cache


class Block(NamedTuple):
    """What a block of minibatches leaves for the log."""

    step: int  # steps taken since the run began
    samples: int
    factor: float  # of the learning rate, at the last step
    sums: Tensor  # [2, trials]: the loss, and a classifier's right answers


class StackModule(LightningModule):
    def __init__(self, trials: Sequence[Settings], dataset: Dataset, device: torch.device) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.trials = trials
        self.shared = shared = trials[0]  # speaks for the settings in which stack-mates cannot differ
        self.classes = dataset.classes
        self.loss = choose_loss(shared, dataset.shape)
        dtype = choose_dtype(shared.trainer)
        streams = [
            Stream(t.seed, t.data.fold, t.data.folds, t.data.augment, t.data.upstrokes) for t in trials
        ]
        # On white paper nearly every pixel is 1, and the first steps would saturate every sigmoid.
        is_our_classifier = isinstance(shared.model, Model) and not shared.reconstructs
        centred = bool(shared.data.path) and dataset.form == "picture" and is_our_classifier
        self.feed = Feed(dataset, streams, device, dtype, centred)
        seeds = [trial.seed for trial in trials]
        self.network = build_network(shared, dataset.shape, len(self.classes), seeds, dtype, device)
        samples = len(self.feed.splits[0].train)
        self.batch_size = shared.data.batch_size_for(samples)
        self.epoch_steps, self.total_steps = count_steps(shared, math.ceil(samples / self.batch_size))
        self.parameter_count = sum(count for _, count in self.network.layers())
        self.threads = (
            thread_counts(shared, self.parameter_count * self.batch_size) if device.type == "cpu" else (1, 1)
        )
        self.gradient_free: GradientFree | None = None
        self.resumed: Sequence[Checkpoint] = ()
        self.blocks: list[Block] = []
        self.val_scores: list[Scores | None] = []

    def configure_optimizers(self) -> None:
        """Lightning is given none: a torch optimizer has no rate for each slice of a tensor."""
        for trial, checkpoint in enumerate(self.resumed):
            self.network.load_weights(trial, checkpoint["state_dict"])
        chosen, parameters = self.shared.optimizer, self.network.stacked_parameters()
        self.take_step: Callable[..., Tensor] = self.step
        if chosen.uses_gradient:
            self.optimizer = make_optimizer(parameters, [trial.optimizer for trial in self.trials])
            for trial, checkpoint in enumerate(self.resumed):
                self.optimizer.load_state(trial, checkpoint["optimizer"])
            if self.shared.trainer.cuda_graph:
                self.take_step = Replay(self.step, [*parameters, *self.optimizer.state.values()])
        else:
            assert isinstance(self.network, Dense)
            self.gradient_free = GRADIENT_FREE[chosen.name](self.network, chosen)
        self.pacer = Pacer(*self.threads, self._probe)

    def _probe(self) -> list[Tensor]:
        """The gradients of a full minibatch and of the last, shorter one."""
        batches = self.feed.shuffled(0).split(self.batch_size, 1)
        self.feed.restart_draws(0, 0)
        ends = (batches[0], batches[-1])
        pairs = [
            self._example(self.feed.inputs(r, self.feed.draws(r.shape[1])), self.feed.targets(r))
            for r in ends
        ]
        return [gradient for x, y in pairs for gradient in self.network.backpropagate(x, y, self.loss)[1]]

    def train_dataloader(self) -> range:
        """The first minibatch of each block."""
        return range(0, self.epoch_steps, self.shared.trainer.log_every_n_steps)

    def on_train_epoch_start(self) -> None:
        self.start_epoch(self.current_epoch)

    def start_epoch(self, epoch: int) -> None:
        self.first_step = epoch * self.epoch_steps
        steps = range(self.first_step, min(self.first_step + self.epoch_steps, self.total_steps))
        self.factors = [rate_factor(self.shared.schedule, step, self.total_steps) for step in steps]
        self.resident_factors = torch.tensor(self.factors, dtype=self.feed.dtype, device=self.feed.device)
        self.order = self.feed.shuffled(epoch)[:, : len(steps) * self.batch_size]
        self.feed.restart_draws(epoch, self.first_step / self.total_steps)
        self.blocks, self.val_scores = [], []
        if self.gradient_free:
            self.gradient_free.generator.manual_seed(derived_seed(self.shared.seed, epoch, 2))
        if not self.shared.is_dense:
            torch.manual_seed(derived_seed(self.shared.seed, epoch))  # for its dropout

    def training_step(self, start: int) -> None:
        """Nothing here waits for the device."""
        size = self.batch_size
        stop = min(start + self.shared.trainer.log_every_n_steps, len(self.factors))
        if start >= stop:  # max_steps has cut this epoch short
            return
        rows = self.order[:, start * size : stop * size]
        y = self.feed.targets(rows)
        factors = self.resident_factors[start:stop].unbind()
        draws = self.feed.draws(rows.shape[1]).split(size, 1)
        with self.pacer.block(stop - start), torch.inference_mode(isinstance(self.network, Dense)):
            results = torch.cat(
                list(map(self.take_step, rows.split(size, 1), y.split(size, 2), draws, factors)), 2
            )
        if self.shared.reconstructs:
            sums = results.sum(2).T
        else:
            right = results.max(1).indices == self.feed.labels[rows]
            sums = torch.stack([self.loss.cost(results, y).sum(1), right.sum(1, dtype=y.dtype)])
        self.blocks.append(Block(self.first_step + stop, rows.shape[1], self.factors[stop - 1], sums))

    def step(self, rows: Tensor, y: Tensor, draws: Tensor, factor: Tensor) -> Tensor:
        """Gives the logits; for an autoencoder, whose logits are as large as its data, each sample's loss."""
        x, y = self._example(self.feed.inputs(rows, draws), y)
        if self.gradient_free:
            logits = self.gradient_free.step(x, y, self.loss, factor)
        else:
            logits, gradients = self.network.backpropagate(x, y, self.loss)
            if limit := self.shared.trainer.gradient_clip_val:
                clip_(gradients, limit)
            self.optimizer.step(gradients, factor)
        return self.loss.cost(logits, y)[:, None] if self.shared.reconstructs else logits

    def _example(self, x: Tensor, one_hot: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs and their targets."""
        return x, (x.contiguous() if self.shared.reconstructs else one_hot)

    def val_dataloader(self) -> list[str]:
        return ["val"]

    def validation_step(self, part: str) -> None:
        self.val_scores = self.score(part)

    @torch.no_grad()
    def score(self, part: str) -> list[Scores | None]:
        """Each trial's scores on the `val` or `test` part."""
        rows = self.feed.rows(part)
        inputs = map(self.feed.inputs, rows.split(_SCORED_AT_ONCE, 1))
        if self.shared.reconstructs:
            return score_reconstruction(((self.network(x), x) for x in inputs), self.loss)
        logits = torch.cat([self.network(x) for x in inputs], 2)
        labels = self.feed.labels[rows].expand(len(logits), -1)
        return [
            score(*pair, self.loss, self.classes) for pair in zip(logits.cpu(), labels.cpu(), strict=True)
        ]

    def look_inside(self) -> list[dict[str, float]]:
        """For each trial, on the epoch's first minibatch."""
        if not isinstance(self.network, Dense):
            return [{}]
        rows = self.order[:, : self.batch_size]
        return look_inside(
            self.network, *self._example(self.feed.inputs(rows), self.feed.targets(rows)), self.loss
        )

    def weights_of(self, trial: int) -> Checkpoint:
        return {"state_dict": copied(self.network.weights_of(trial)), "scaling": self.feed.scaling_of(trial)}

    def optimizer_state_of(self, trial: int) -> Checkpoint:
        return {"optimizer": {} if self.gradient_free else copied(self.optimizer.state_of(trial))}


def count_steps(settings: Settings, batches: int) -> tuple[int, int]:
    """The steps in one epoch and in the whole run."""
    trainer = settings.trainer
    limit = trainer.limit_train_batches
    epoch_steps = min(batches, limit) if isinstance(limit, int) else int(batches * limit)
    if epoch_steps == 0:
        raise UserError(f"trainer.limit_train_batches={limit} leaves none of {batches} batches. Raise it.")
    total = epoch_steps * trainer.max_epochs
    return epoch_steps, total if trainer.max_steps == -1 else min(total, trainer.max_steps)
