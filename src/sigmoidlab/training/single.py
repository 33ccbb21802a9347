"""One run on its own."""

import math

from sigmoidlab.data.sources import load_dataset
from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Job, Trial, check_unused
from sigmoidlab.training.device import choose_device, device_name
from sigmoidlab.training.module import StackModule
from sigmoidlab.training.stack import train_stack
from sigmoidlab.watcher import Start, Watcher


def train_run(trial: Trial, job: Job | None, watcher: Watcher) -> None:
    """Makes the folder from `job`, or continues in it. Nothing is written until the data and model stand."""
    settings, run = trial.settings, trial.run
    device = choose_device(settings.trainer)
    dataset = load_dataset(settings.data)
    watcher.data_loaded(dataset.notes)
    module = StackModule([settings], dataset, device)
    if job:
        with locked(run.folder):
            check_unused(run.folder)
            run.create(job)
    watcher.run_started(
        Start(
            run.folder,
            settings,
            module.network.layers(),
            parts=tuple(map(len, module.feed.splits[0])),
            device=device_name(device),
            epochs_done=run.results.get("epochs", 0),
            epochs=math.ceil(module.total_steps / module.epoch_steps),
        )
    )
    del module
    try:
        train_stack([trial], dataset, device, watcher.advanced)
    except (UserError, OSError):
        raise
    except Exception as error:  # a fault in the code, the user's or ours, which keeps its traceback
        run.update_results({"status": "failed", "problem": f"{type(error).__name__}: {error}"})
        raise
