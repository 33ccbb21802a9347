"""The callback that keeps a run's record on the plain engine."""

from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from sigmoidlab.data.batches import Batch, derived_seed
from sigmoidlab.models.activations import ACTIVATIONS
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.runs.checkpoints import copied
from sigmoidlab.runs.scores import Scores, summary, tagged
from sigmoidlab.training.checkpointing import RunCheckpoints, adopt_optimizer_state
from sigmoidlab.training.classifier import Classifier
from sigmoidlab.training.record import Record, Trained
from sigmoidlab.training.watcher import Watcher


class Recorder(Callback):
    """It saves between two epochs, when other callbacks and the schedulers are done with the one before."""

    def __init__(self, record: Record, checkpoints: RunCheckpoints, watcher: Watcher) -> None:
        self.record, self.model, self.checkpoints, self.watcher = record, record.model, checkpoints, watcher
        self.batches: list[tuple[int, int, float, Tensor]] = []  # the step, samples, rate and tally of each
        self.val: tuple[int, Scores] | None = None  # the epoch's latest validation, and its step
        self.validated_weights: dict[str, Tensor] = {}
        self.average: AveragedModel | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop = not self.record.is_running

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        adopt_optimizer_state(trainer, self.record.resumed)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.batches:
            trainer.save_checkpoint(self.record.run.last_checkpoint, weights_only=False)
        self.batches, self.val, self.passes = [], None, 0
        # Lightning stores no random state. With this, dropout resumes all the same.
        torch.manual_seed(derived_seed(self.record.settings.seed, trainer.current_epoch))

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Batch, batch_idx: int
    ) -> None:
        self.rate = float(trainer.optimizers[0].param_groups[0]["lr"])
        if not self.batches:
            self.first_batch = batch

    def on_before_backward(self, trainer: Trainer, pl_module: LightningModule, loss: Tensor) -> None:
        self.passes += 1  # L-BFGS makes many in a step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        if outputs:
            labels = batch[1]
            # Lightning has divided the loss by the number of batches that it accumulates.
            costs = (outputs["loss"] * trainer.accumulate_grad_batches).expand(len(labels))
            tally = self.model.task.tally(costs, outputs.get("logits", costs[:, None]), labels)
            if "logits" not in outputs:  # an edited training_step
                tally[1:] = torch.nan
            self.batches.append((trainer.global_step, len(labels), self.rate, tally))
        if (
            trainer.current_epoch + 1 == self.record.pause_after
            and 2 * (batch_idx + 1) > trainer.num_training_batches
        ):
            self.average = self.average or AveragedModel(self.model.network)
            self.average.update_parameters(self.model.network)
        self.watcher.advanced(1 / trainer.num_training_batches)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Now, before a later callback such as WeightAveraging takes back the weights that it had validated.
        self.validated_weights = copied(self.model.network.state_dict())

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._validated(trainer, self.model.scores, self.validated_weights)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self.batches:  # a callback has stopped it at its start
            return
        record, model = self.record, self.model
        is_last = trainer.should_stop or trainer.global_step == trainer.max_steps
        is_last |= trainer.current_epoch + 1 == trainer.max_epochs
        # Lightning skips a last validation that is off its beat, though those weights may be the best.
        if is_last and (not self.val or self.val[0] < trainer.global_step):
            self._validated(trainer, self._score(model.network), model.network.state_dict())
        steps, samples, rates, tallies = zip(*self.batches, strict=True)
        summed, passes = torch.stack(tallies).cpu().double().numpy(), max(1, self.passes // len(steps))
        trained = Trained(steps, np.array(samples), np.array(rates), summed, passes)
        record.end_epoch(trained, self.val[1] if self.val else None, look_inside(model, self.first_batch))
        if self.average and (scores := self._score(self.average.module))["loss"] is not None:
            record.progress.forecast = {"epoch": record.progress.epochs} | summary(scores)
        self.average = None
        trainer.should_stop |= not record.is_running

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        progress, weights = self.record.progress, self.model.network.state_dict()
        if self.record.is_running or trainer.global_step >= trainer.estimated_stepping_batches:
            # A callback may have stopped it before any validation, or put in weights of its own, as SWA does.
            is_validated = self.validated_weights and all(
                torch.equal(w, weights.get(name, w)) for name, w in self.validated_weights.items()
            )
            if not is_validated and not progress.outcome:
                self._validated(trainer, self._score(self.model.network), weights)
                progress.best_epoch = progress.best_epoch and min(progress.best_epoch, progress.epochs)
            progress.outcome = progress.outcome or "finished"
        trainer.save_checkpoint(self.record.run.last_checkpoint, weights_only=False)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.record.test_scores = self.model.scores

    def _validated(self, trainer: Trainer, scores: Scores, weights: dict[str, Tensor]) -> None:
        if self.val:  # an earlier one within this epoch
            self.record.logs.add_scalars(tagged("val", self.val[1]), self.val[0])
        self.val, self.validated_weights = (trainer.global_step, scores), copied(weights)
        if self.record.consider(scores):
            self.checkpoints.best = self.validated_weights
        self.watcher.advanced(0, [scores["accuracy"]] if "accuracy" in scores else [])

    def _score(self, network: torch.nn.Module) -> Scores:
        data = self.record.data
        return self.model.new_scorer().score(network, data.val_dataloader(), data.classes)


def look_inside(model: Classifier, batch: Batch) -> dict[str, float]:
    """Where a dense network's gradient fades, and where its units have stopped responding.

    Layers count from 1.
    """
    network, (x, labels) = model.network, batch
    if not isinstance(network, DenseNetwork) or not all(
        layer.weight.requires_grad for layer in network.linears
    ):
        return {}
    activation, a, saturated = ACTIVATIONS[network.activation], x.flatten(1).to(network.linears[0].weight), []
    for layer in network.linears[:-1]:
        saturated.append(activation.is_saturated(a := activation.layer()(layer(a))))
    logits = network(x.to(a)) if network.has_one_output else network.linears[-1](a)
    if model.loss.output_function == "sigmoid":
        saturated.append(ACTIVATIONS["sigmoid"].is_saturated(logits.sigmoid()))
    cost = model.loss.cost(logits, model.task.targets(x, labels, logits.shape[1])).mean()
    gradients = torch.autograd.grad(cost, [layer.weight for layer in network.linears])
    values = {f"saturated/layer{k}": units.float().mean().item() for k, units in enumerate(saturated, 1)}
    return values | {f"gradient_norm/layer{k}": g.norm().item() for k, g in enumerate(gradients, 1)}
