import pytest
import torch
from helpers import assert_same_weights, checkpoint, curve, events, reference_loss, sequential, table
from tensorboard.plugins.hparams import metadata

from sigmoidlab import MLP, DataModule, UserError
from sigmoidlab.data.readers import mnist


def plain_training(model, optimizer, loss, epochs, shape=(784,), clip=None):
    """The same batches, by autograd and torch.optim, under a 5% warm-up and a linear decay."""
    dataset = mnist.load_sample()
    x, labels = torch.from_numpy(dataset.samples).double() / 255, torch.from_numpy(dataset.labels)
    data = DataModule("mnist_5k", seed=0)
    total = 32 * epochs
    warmup = total // 20
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warmup, (total - step) / (total - warmup))
    )
    for epoch in range(epochs):
        for rows in data.epoch(epoch, 0).rows.split(128):
            optimizer.zero_grad()
            reference_loss(loss, model(x[rows].view(-1, *shape)), labels[rows]).backward()
            if clip:
                torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
            optimizer.step()
            schedule.step()
    return model.state_dict()


def adamw(parameters):
    return torch.optim.AdamW(parameters, 0.02, (0.9, 0.95), weight_decay=0.05)


@pytest.mark.parametrize(
    ("overrides", "loss", "make", "clip"),
    [
        ("", "bce", adamw, None),
        ("trainer.gradient_clip_val=0.1", "cross_entropy", adamw, 0.1),
        (
            "optimizer=sgd optimizer.lr=0.2 optimizer.weight_decay=0.01",
            "mse",
            lambda parameters: torch.optim.SGD(parameters, 0.2, 0.9, weight_decay=0.01),
            None,
        ),
    ],
)
def test_training_follows_a_plain_sequential(train, overrides, loss, make, clip):
    run = train("model.hidden=[20,12]", "trainer.precision=64-true", f"loss={loss}", *overrides.split())
    plain = sequential([784, 20, 12, 10]).double()
    (first := MLP(784, [20, 12], 10)).reset_parameters(torch.Generator().manual_seed(0))
    plain.load_state_dict(first.state_dict())
    expected = plain_training(plain, make(plain.parameters()), loss, epochs=2, clip=clip)
    torch.testing.assert_close(checkpoint(run.folder)["state_dict"], dict(expected), rtol=0, atol=1e-9)


def test_a_users_module_follows_torch_optim(train):
    from own_models import Flat

    run = train("model._target_=own_models.Flat", "model.hidden=12", "trainer.precision=64-true")
    torch.manual_seed(0)
    plain = Flat(784, 12, 10).double()
    expected = plain_training(plain, adamw(plain.parameters()), "cross_entropy", epochs=2, shape=(1, 28, 28))
    torch.testing.assert_close(checkpoint(run.folder)["state_dict"], dict(expected), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "parameters", "accuracy"), [("mlp", 118_282, 0.91), ("logreg", 7_850, 0.87)]
)
def test_the_two_models_learn(train, model, parameters, accuracy):
    results = train(f"model={model}", "trainer.max_epochs=10").results
    assert (results["status"], results["parameters"]) == ("finished", parameters)
    assert results["test"]["accuracy"] >= accuracy
    assert "problem" not in results


def test_one_seed_gives_one_result(train):
    first, again, other = train("seed=3"), train("seed=3", "trainer.threads=1"), train("seed=4")
    assert_same_weights(first.folder, again.folder)
    assert table(first.folder / "metrics.csv") == table(again.folder / "metrics.csv")
    assert first.results["test"] == again.results["test"] != other.results["test"]
    assert first.results["data"] == other.results["data"]


def test_a_run_leaves_curves_pictures_and_hyperparameters(train):
    run = train("logger=csv", "trainer.log_every_n_steps=20", "optimizer.lr=0.03")
    rows = table(run.folder / "metrics.csv")
    assert [(row["epoch"], row["step"]) for row in rows] == [("1", "32"), ("2", "64")]
    assert [step for step, _ in curve(run.folder, "train/loss")] == [20, 32, 52, 64]
    assert [value for _, value in curve(run.folder, "val/f1")] == pytest.approx(
        [float(r["val/f1"]) for r in rows]
    )
    assert curve(run.folder, "best/accuracy") == [(64, pytest.approx(run.results["val"]["accuracy"]))]
    assert events(run.folder).Tags()["images"] == ["weights/layer1", "confusion/val", "confusion/test"]
    content = events(run.folder).PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    assert metadata.parse_session_start_info_plugin_data(content).hparams["optimizer.lr"].number_value == 0.03
    (extra,) = run.folder.glob("lightning_logs/*/metrics.csv")
    (tested,) = (float(row["test/accuracy"]) for row in table(extra) if row["test/accuracy"])
    assert tested == pytest.approx(run.results["test"]["accuracy"])
    assert {"versions", "git_commit", "device", "seconds"} <= run.results.keys()


@pytest.mark.parametrize(
    ("overrides", "steps", "validated"),
    [
        ("trainer.max_steps=40 trainer.log_every_n_steps=5", [32, 40], [32, 40]),
        ("trainer.limit_train_batches=5", [5, 10, 15], [5, 10, 15]),
        ("trainer.limit_train_batches=0.25", [8, 16, 24], [8, 16, 24]),
        ("trainer.check_val_every_n_epoch=2", [32, 64, 96], [64, 96]),
    ],
)
@pytest.mark.parametrize("engine", ["stack", "plain"])
def test_trainer_options_count_minibatches(train, engine, overrides, steps, validated):
    run = train("model=logreg", f"engine={engine}", "trainer.max_epochs=3", *overrides.split())
    assert [int(row["step"]) for row in table(run.folder / "metrics.csv")] == steps
    assert checkpoint(run.folder)["optimizer"]["state"][0]["step"] == steps[-1]
    assert [step for step, _ in curve(run.folder, "val/loss")] == validated


@pytest.mark.parametrize("engine", ["stack", "plain"])
def test_early_stopping_waits_for_its_patience(train, engine):
    results = train(
        f"engine={engine}",
        "model.hidden=16",
        "trainer.max_epochs=50",
        "early_stopping.patience=2",
        "schedule=constant",
    ).results
    assert results["status"] == "finished"
    assert results["epochs"] == results["best_epoch"] + 2 < 50


@pytest.mark.parametrize("engine", ["stack", "plain"])
def test_divergence_and_chance_are_reported(train, engine):
    diverged = train("optimizer.lr=1e6", f"engine={engine}").results
    assert (diverged["status"], diverged["epochs"], "test" in diverged) == ("diverged", 1, False)
    assert "another optimizer or rate" in train("optimizer.lr=1e-12", "seed=1").results["problem"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model._target_=own_models.Missing", "Error locating target"),
        ("model._target_=collections.Counter", "not a subclass of Module"),
        ("model._target_=own_models.TooFewOutputs", r"returned \[2, 3\]"),
        ("model._target_=own_models.Convolutional model.hidden=64", "hidden"),
    ],
)
def test_a_wrong_module_is_named_before_anything_is_written(train, tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        train(*overrides.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "module", ["Sigmoids", "Sigmoids model.activation=relu", "Convolutional +model.channels=16"]
)
def test_ordinary_modules_learn_by_default(train, module):
    results = train(*f"model._target_=own_models.{module}".split(), "trainer.max_epochs=10").results
    assert results["val"]["accuracy"] >= 0.94


def test_batch_norm_survives_a_last_batch_of_one(train):
    assert (
        train("model._target_=own_models.Normalised", "data.batch_size=1333").results["status"] == "finished"
    )


@pytest.mark.parametrize("engine", ["stack", "plain"])
def test_the_monitor_picks_the_best_epoch(train, engine):
    words = (
        "trainer.max_epochs=14",
        "schedule=constant",
        "model.activation=relu",
        "model.hidden=32",
        f"engine={engine}",
    )
    run = train(*words, "monitor=val/loss")
    rows = table(run.folder / "metrics.csv")
    least_loss, most_right = (
        min(rows, key=lambda r: float(r["val/loss"])),
        max(rows, key=lambda r: float(r["val/accuracy"])),
    )
    assert run.results["best_epoch"] == int(least_loss["epoch"]) != int(most_right["epoch"])
