"""Train a network: `python train.py --help`. `sigmoidlab train` and `sigmoidlab.train` run this file too."""

from sigmoidlab.cli.main import main
from sigmoidlab.runs.folder import Trial
from sigmoidlab.training.watcher import Watcher


def train(trial: Trial, watcher: Watcher) -> None:
    """One run, new or resumed. Hydra has composed `trial.settings` from conf/ and the command line.

    A sweep's workers take the same steps in sweep/worker.py, on many trials at once.
    """
    # Imported here, so that --help and a mistyped setting need not wait for torch.
    from sigmoidlab.stack.fit import fit_stack
    from sigmoidlab.training.fit import make_data, make_model, make_trainer
    from sigmoidlab.training.record import Record
    from sigmoidlab.training.session import recording

    data = make_data(trial)  # a DataModule
    model = make_model(trial, data)  # a Classifier, around an MLP unless the settings say otherwise
    record = Record(trial, model, data)  # writes the run's folder
    trainer = make_trainer(record, watcher)  # Lightning's Trainer

    with recording([record], watcher):
        if trial.settings.on_stack:  # the same training, faster; engine=plain turns it off
            fit_stack([record], watcher)
        else:
            trainer.fit(model, data, ckpt_path=record.resume_from)
        if record.is_to_be_tested:
            trainer.test(model, data, ckpt_path=trial.run.best_checkpoint, verbose=False)


if __name__ == "__main__":
    main("train")
