"""Everything that one trial writes into its folder, in an order that survives a kill at any moment.

An epoch writes its curves, then best.ckpt, then last.ckpt, which is the point of no return: a resumed run
cuts the curves back to what last.ckpt knows and repeats the rest.
"""

from dataclasses import asdict, dataclass, field
from typing import Any

from lightning.pytorch.loggers import Logger, WandbLogger

from sigmoidlab.data.dataset import check_same_data
from sigmoidlab.runs.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from sigmoidlab.runs.files import FORMAT, write_json
from sigmoidlab.runs.folder import Results, Run, Trial
from sigmoidlab.runs.logs import Logs
from sigmoidlab.runs.pictures import confusion_picture, weights_picture
from sigmoidlab.runs.provenance import provenance
from sigmoidlab.runs.scores import Scores, merit, summary
from sigmoidlab.settings import flatten
from sigmoidlab.targets import instantiate
from sigmoidlab.training.metrics import is_at_chance

_UNITS_SHOWN = 36

Points = list[tuple[int, dict[str, Any]]]


@dataclass
class Progress:
    """How far a run has come. Stored in last.ckpt."""

    epochs: int = 0
    steps: int = 0
    forward_passes: int = 0  # one sample through one set of weights, in training
    seconds: float = 0.0
    best_epoch: int | None = None
    best: dict[str, Any] | None = None  # validation metrics
    checks_since_best: int = 0
    forecast: dict[str, Any] | None = None  # made where a search pauses the run
    outcome: str | None = None  # finished or diverged
    log_sizes: list[int] = field(default_factory=list)


class Record:
    def __init__(self, trial: Trial, facts: dict[str, Any]) -> None:
        """Opens the trial where it left off. `facts` go into results.json as they are."""
        self.run, self.settings, self.facts = trial.run, trial.settings, facts
        self.logs = Logs(self.run.folder)
        self.progress = Progress()
        resumes = self.run.last_checkpoint.exists() or self.run.results.get("epochs")
        if resumes:
            checkpoint = load_checkpoint(self.run.last_checkpoint)
            check_same_data(checkpoint["data"], facts["data"])
            self.progress = Progress(**checkpoint["progress"])
            self.logs.rewind(self.progress.log_sizes)
        self.logs.start(self.settings.config, self.settings.reconstructs, anew=not resumes)

        self.logger: Logger | None = None
        if self.settings.logger:
            self.logger = instantiate(self.settings.logger, Logger, {"save_dir": str(self.run.folder)})
            self.logger.log_hyperparams(dict(flatten(self.settings.config)))
        self._write_results("interrupted")

    def log_epoch(
        self, points: Points, row: dict[str, Any], val: Scores | None, inside: dict[str, float]
    ) -> None:
        self.progress.epochs += 1
        self.progress.steps = points[-1][0]
        closing: dict[str, Any] = {
            "epoch": self.progress.epochs,
            "forward_passes": self.progress.forward_passes,
        }
        closing |= _tagged("val", val) | inside
        self.logs.add_row(row | closing | {"step": self.progress.steps})
        points = [*points[:-1], (self.progress.steps, points[-1][1] | closing)]
        self.logs.add_scalars(points)
        self._tell_logger(points)

    def keep_if_best(self, val: Scores, weights: Checkpoint) -> None:
        progress, best = self.progress, self.progress.best
        progress.checks_since_best += 1
        if best is None or merit(val) > merit(best):
            progress.best, progress.best_epoch, progress.checks_since_best = summary(val), progress.epochs, 0
            save_checkpoint(self.run.best_checkpoint, self._header() | weights | {"val": val})
        elif progress.checks_since_best == self.settings.early_stopping.patience:
            progress.outcome = "finished"

    def save(self, state: Checkpoint) -> None:
        self.progress.log_sizes = self.logs.sizes()
        save_checkpoint(
            self.run.last_checkpoint, self._header() | state | {"progress": asdict(self.progress)}
        )
        self._write_results("interrupted")

    def conclude(self, best: Checkpoint | None, test: Scores | None) -> None:
        """Writes the final results, given best.ckpt's content and its scores on the test set."""
        assert self.progress.outcome
        results: Results = {}
        if best:
            results["best_epoch"] = best["epoch"]
            if self.settings.is_dense and best["data"]["form"] != "table":
                picture = weights_picture(
                    best["state_dict"]["0.weight"][:_UNITS_SHOWN].numpy(), best["data"]["shape"]
                )
                self.logs.add_picture("weights/layer1", picture, self.progress.steps)
            for part, scores in {"val": best["val"], "test": test}.items():
                if scores:
                    results |= publish(self.run, part, scores, self.progress.steps)
                    self._tell_logger([(self.progress.steps, final_tags(part, scores))])
        if self.progress.outcome == "diverged":
            results["problem"] = f"The run diverged in epoch {self.progress.epochs}. Lower optimizer.lr."
        elif best and not self.settings.reconstructs and is_at_chance(best["val"]):
            results["problem"] = (
                "The network is stuck at chance. Try another optimizer or rate, or more epochs."
            )
        self._write_results(self.progress.outcome, results)

    def close(self) -> None:
        if self.logger:
            self.logger.save()
            self.logger.finalize("success" if self.progress.outcome == "finished" else "failed")
            if isinstance(self.logger, WandbLogger):  # else it goes on with this run for the next trial
                self.logger.experiment.finish()

    def _tell_logger(self, points: Points) -> None:
        if self.logger:
            for step, values in points:
                self.logger.log_metrics({tag: v for tag, v in values.items() if v is not None}, step)

    def _header(self) -> Checkpoint:
        return {"epoch": self.progress.epochs, "config": self.settings.config, "data": self.facts["data"]}

    def _write_results(self, status: str, final: Results | None = None) -> None:
        progress = self.progress
        results = {
            "format": FORMAT,
            "status": status,
            "epochs": progress.epochs,
            "steps": progress.steps,
            "forward_passes": progress.forward_passes,
            "best_epoch": progress.best_epoch,
            "seconds": {"fit": progress.seconds},
            "val": progress.best,
        }
        if progress.forecast:
            results["forecast"] = progress.forecast
        write_json(self.run.results_file, results | self.facts | provenance() | (final or {}))


def publish(run: Run, part: str, scores: Scores, step: int) -> Results:
    """Shows the best checkpoint's scores on `part` in TensorBoard, and gives their keys for results.json."""
    logs = Logs(run.folder)
    logs.add_scalars([(step, final_tags(part, scores))])
    if "confusion" not in scores:
        return {part: scores}
    logs.add_picture(
        f"confusion/{part}", confusion_picture(scores["confusion"], list(scores["classes"])), step
    )
    return {
        part: summary(scores),
        f"{part}_classes": scores["classes"],
        f"{part}_confusion": scores["confusion"],
    }


def final_tags(part: str, scores: Scores) -> dict[str, Any]:
    return _tagged("best" if part == "val" else part, scores)  # val/ is the curve


def _tagged(part: str, scores: Scores | None) -> dict[str, Any]:
    return {f"{part}/{name}": value for name, value in summary(scores).items()} if scores else {}
