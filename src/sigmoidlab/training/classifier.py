"""The LightningModule."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CyclicLR, LRScheduler, ReduceLROnPlateau
from torchmetrics import Metric

from sigmoidlab.data.batches import Batch
from sigmoidlab.data.dataset import Dataset
from sigmoidlab.errors import UserError
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.runs.scores import Scores, summary
from sigmoidlab.training.build import build_network, describe_network, for_lightning, loss_for
from sigmoidlab.training.metrics import Scorer
from sigmoidlab.training.schedules import WarmupDecay
from sigmoidlab.training.tasks import CLASSIFICATION, task_of


def adamw(parameters: Iterable[Tensor], lr: float = 0.02, fused: bool = True) -> Optimizer:
    """The default recipe, chosen on validation folds of MNIST and Fashion-MNIST."""
    return torch.optim.AdamW(parameters, lr, betas=(0.9, 0.95), weight_decay=0.05, fused=fused)


class Classifier(LightningModule):
    """Trains any `network` that turns a batch into logits, on batches of `(x, labels)`.

    It logs `train/loss`, and under `val/` and `test/`: loss, accuracy, precision, recall, f1, auc, log_loss.

    Args:
        network: an `nn.Module`, or the description of one that a checkpoint holds.
        loss: `bce`, `cross_entropy`, `mse`, or a function of logits and labels, such as
            `nn.CrossEntropyLoss()`. By default the MLP gets `bce`, and other networks `cross_entropy`.
        lr: replaces the optimizer's own rate.
        optimizer: makes one from the parameters, like `partial(torch.optim.SGD, lr=0.3)`.
        scheduler: makes one from the optimizer. It is given `total_steps` if it takes that.
        interval: `step` or `epoch`. By default a scheduler that counts in steps is stepped after each.
        metrics: further torchmetrics, by name.
        class_weight: multiplies the loss of each class's samples.
        l2: training adds l2 / 2 times the squared weights to the mean loss.
    """

    def __init__(
        self,
        network: nn.Module | dict[str, Any],
        loss: str | Callable[[Tensor, Tensor], Tensor] | None = None,
        lr: float | None = None,
        optimizer: Callable[..., Optimizer] = adamw,
        scheduler: Callable[..., LRScheduler] | None = WarmupDecay,
        interval: str | None = None,
        metrics: Mapping[str, Metric] | None = None,
        class_weight: Sequence[float] | None = None,
        l2: float = 0.0,
    ) -> None:
        super().__init__()
        self.network = build_network(network) if isinstance(network, dict) else network
        self.task = task_of(self.network)
        class_weight = None if class_weight is None else list(map(float, class_weight))
        self.loss, self.l2 = loss_for(self.network, loss, class_weight), l2
        self.criterion = loss if isinstance(loss, nn.Module) else None  # so that its weights move with ours
        self.make_optimizer, self.make_scheduler, self.interval = optimizer, scheduler, interval
        self.further_metrics = dict(metrics or {})
        for name in self.further_metrics.keys() & {*self.task.scores, "confusion", "classes"}:
            raise UserError(f"There is a metric named {name} already. Give yours another name.")
        self.scores: Scores = {}  # of the last validation or test, with each class's and the confusion matrix
        # Plain values, so that `load_from_checkpoint` needs no arguments and unpickles no code.
        plain = {"loss": self.loss.name, "lr": lr, "class_weight": class_weight, "l2": l2}
        self.save_hyperparameters(plain | describe_network(network))

    def setup(self, stage: str) -> None:
        """Checks a built-in network against our DataModule, and takes up its `class_weight`."""
        dataset = getattr(self.trainer.datamodule, "dataset", None)  # type: ignore[attr-defined]
        if not isinstance(dataset, Dataset):
            return
        if (weight := dataset.schema.get("class_weight")) and not self.hparams["class_weight"]:
            self.hparams["class_weight"], self.loss = weight, self.loss.weighted(weight)
        if isinstance(self.network, DenseNetwork) and self.task is CLASSIFICATION:
            inputs, classes = dataset.samples.shape[1], len(dataset.classes)
            if self.network.sizes[0] != inputs or self.network.outputs < classes:
                raise UserError(
                    f"The data has {inputs} inputs and {classes} classes. Give the network those."
                )

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor] | None:
        x, labels = batch
        if len(x) == 1 and batch_idx > 0 and self.trainer.is_last_batch and _normalises_batches(self.network):
            return None  # one sample has no spread to normalise by
        logits = self(x)
        loss = self.loss.cost(logits, self.task.targets(x, labels, logits.shape[1])).mean()
        if self.l2:
            loss = loss + self.l2 / 2 * sum(w.square().sum() for w in self.parameters() if w.ndim > 1)
        # Logging costs a tenth of a step this small, so it is done only where a logger will look.
        every = self.trainer.log_every_n_steps or 1  # type: ignore[attr-defined]
        if self.trainer.is_last_batch or (self.global_step + 1) % every == 0:
            self.log("train/loss", loss, prog_bar=True)
        return {"loss": loss, "logits": logits.detach()}

    def on_validation_epoch_start(self) -> None:
        self.scorer = self.new_scorer()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        x, labels = batch
        self.scorer.update(self(x), x, labels)

    def on_validation_epoch_end(self) -> None:
        self.log_scores("val")

    def on_test_epoch_start(self) -> None:
        self.scorer = self.new_scorer()

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_test_epoch_end(self) -> None:
        self.log_scores("test")

    def predict_step(self, batch: Batch | Tensor, batch_idx: int = 0) -> Tensor:
        """Each class's probability, or an autoencoder's reconstruction."""
        return self.task.prediction(self(batch if isinstance(batch, Tensor) else batch[0]), self.loss)

    def new_scorer(self) -> Scorer:
        """The torchmetrics collection of metrics.py, ready for a pass over the data."""
        return Scorer(self.task, self.loss, self.further_metrics)

    def log_scores(self, part: str) -> None:
        self.scores = self.scorer.compute(getattr(self.trainer.datamodule, "classes", ()))  # type: ignore[attr-defined]
        for name, value in summary(self.scores).items():
            self.log(f"{part}/{name}", torch.nan if value is None else value, prog_bar=name == "accuracy")

    def configure_optimizers(self) -> Any:
        options = {"lr": self.hparams["lr"]} if self.hparams["lr"] else {}
        # Under mixed precision, Lightning cannot clip the gradients of a fused step.
        if "mixed" in self.trainer.precision and "fused" in inspect.signature(self.make_optimizer).parameters:
            options["fused"] = False
        optimizer = self.make_optimizer([p for p in self.parameters() if p.requires_grad], **options)
        if self.make_scheduler is None:
            return optimizer
        if counts_steps := "total_steps" in inspect.signature(self.make_scheduler).parameters:
            scheduler = self.make_scheduler(optimizer, total_steps=self.trainer.estimated_stepping_batches)
        else:
            scheduler = self.make_scheduler(optimizer)
        interval = self.interval or ("step" if counts_steps or isinstance(scheduler, CyclicLR) else "epoch")
        config = {"scheduler": scheduler, "interval": interval}
        if isinstance(scheduler, ReduceLROnPlateau):
            config |= {"monitor": "val/loss" if scheduler.mode == "min" else "val/accuracy", "strict": False}
        return {"optimizer": optimizer, "lr_scheduler": config}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "format" in checkpoint:  # a run's own checkpoints name the weights as the network does
            checkpoint["state_dict"] = {f"network.{name}": w for name, w in checkpoint["state_dict"].items()}

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """As Lightning's, and it opens a run's checkpoint of any format."""
        return super().load_from_checkpoint(for_lightning(checkpoint_path), *args, **kwargs)


def _normalises_batches(network: nn.Module) -> bool:
    return any(
        isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d) for layer in network.modules()
    )
