"""The product as someone who knows Lightning would use it."""

import re
from functools import partial
from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, checkpoint, curve, events, table
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from PIL import Image
from sklearn.metrics import cohen_kappa_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics.classification import MulticlassCohenKappa

import sigmoidlab
from sigmoidlab import MLP, Classifier, DataModule, LogisticRegression, UserError
from sigmoidlab.data.readers import mnist
from sigmoidlab.inference.evaluate import evaluate, own_part
from sigmoidlab.training.schedules import WarmupDecay

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
Trainer = partial(lightning.Trainer, accelerator="cpu", enable_progress_bar=False, enable_model_summary=False)
SAMPLE = mnist.load_sample()
CALLBACKS = "lightning.pytorch.callbacks"


def test_the_readmes_example_runs():
    example = re.search("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    exec(example.replace('"mnist"', '"mnist_5k"'), names := {})
    assert names["trainer"].callback_metrics["test/accuracy"] > 0.9


def test_the_mlp_is_three_layers_of_sigmoids():
    mlp, x = MLP(4, 3, 2), torch.randn(5, 4)
    a = x
    for w, b in zip(*[iter(mlp.parameters())] * 2, strict=True):
        a = torch.sigmoid(a @ w.T + b)
    assert [tuple(layer.weight.shape) for layer in mlp.linears] == [(3, 4), (3, 3), (2, 3)]
    torch.testing.assert_close(Classifier(mlp).predict_step(x), a / a.sum(1, keepdim=True))


@pytest.mark.parametrize(
    "network", [partial(MLP, 784, [16, 8], 10, dropout=0.1), partial(LogisticRegression, 784, 10)]
)
def test_stock_callbacks_stop_the_fit_and_keep_a_checkpoint_that_opens_by_itself(network):
    model, data = Classifier(network()), DataModule("mnist_5k", batch_size=128)
    keeper = ModelCheckpoint(monitor="val/f1", mode="max")
    trainer = Trainer(max_epochs=9, callbacks=[keeper, EarlyStopping("val/loss", min_delta=9, patience=2)])
    trainer.fit(model, data)
    assert trainer.current_epoch == 3
    (scores,) = trainer.validate(Classifier.load_from_checkpoint(keeper.best_model_path), data, verbose=False)
    assert scores["val/f1"] == keeper.best_model_score > 0.5
    assert scores.keys() == {
        f"val/{name}" for name in ("loss", "log_loss", "accuracy", "precision", "recall", "f1", "auc")
    }


def test_a_users_own_module_loader_loss_optimizer_and_metric():
    torch.manual_seed(0)
    x = torch.randn(300, 4)
    labels = x[:, :3].argmax(1)
    loader = DataLoader(TensorDataset(x, labels), batch_size=32)
    model = Classifier(
        nn.Linear(4, 3),
        loss=nn.CrossEntropyLoss(torch.ones(3), label_smoothing=0.1),
        optimizer=partial(torch.optim.SGD, lr=0.5),
        scheduler=partial(torch.optim.lr_scheduler.StepLR, step_size=1, gamma=0.5),
        metrics={"kappa": MulticlassCohenKappa(3)},
    )
    (trainer := Trainer(max_epochs=2, logger=False)).fit(model, loader, loader)
    assert trainer.optimizers[0].param_groups[0]["lr"] == 0.125
    predicted = torch.cat(trainer.predict(model, loader)).argmax(1)
    assert model.scores["kappa"] == pytest.approx(cohen_kappa_score(labels, predicted), abs=1e-6)
    assert model.scores["kappa"] > 0.8
    trainer.save_checkpoint("mine.ckpt")
    assert torch.equal(
        Classifier.load_from_checkpoint("mine.ckpt", network=nn.Linear(4, 3), loss=model.criterion)(x),
        model(x),
    )
    with pytest.raises(ValueError, match="loss of your own"):
        Classifier.load_from_checkpoint("mine.ckpt", network=nn.Linear(4, 3))


def test_a_datamodule_reads_a_table_and_shuffles_anew_without_a_trainer():
    data = DataModule("csv", path=ROOT / "examples" / "hours.csv")
    (first, _), (second, _) = (next(iter(data.train_dataloader())) for _ in range(2))
    assert (data.shape, len(data.classes), first.shape) == ((1,), 2, (10, 1))
    assert not torch.equal(first, second)
    with pytest.raises(UserError, match=r"Did you mean data\.label"):
        DataModule("csv", path="t.csv", lable="x")


@pytest.mark.parametrize(
    "overrides", ["engine=stack", "engine=plain", "model=lstm", "model._target_=own_models.Flat"]
)
def test_a_runs_checkpoints_are_lightnings_too(train, overrides):
    run = train(overrides, "model.hidden=8")
    model = Classifier.load_from_checkpoint(run.best_checkpoint)
    (scores,) = Trainer(logger=False).test(model, DataModule("mnist_5k"), verbose=False)
    assert scores == pytest.approx({f"test/{name}": value for name, value in run.results["test"].items()})
    documented = {"format", "epoch", "config", "data", "scaling", "state_dict"}
    assert checkpoint(run.folder, "best").keys() >= {*documented, "val"}
    assert checkpoint(run.folder).keys() >= {*documented, "optimizer", "progress"}


@pytest.mark.parametrize(
    ("overrides", "steps"),
    [
        ("+trainer.fast_dev_run=true", 1),
        ("+trainer.accumulate_grad_batches=4", 16),
        ("trainer.precision=bf16-mixed trainer.gradient_clip_val=1", 64),
        ("+trainer.limit_val_batches=0 +trainer.max_epochs=1 +trainer.logger=false", 32),
        ("+trainer.num_sanity_val_steps=1 +trainer.deterministic=true +trainer.val_check_interval=0.5", 64),
        ("trainer.max_epochs=-1 trainer.max_steps=40", 40),
        ("model.dropout=0.2", 64),
        ("optimizer._target_=torch.optim.LBFGS optimizer.max_iter=2 trainer.max_steps=3", 3),
        ("+schedule._target_=torch.optim.lr_scheduler.OneCycleLR +schedule.max_lr=0.03", 64),
    ],
)
def test_what_lightnings_users_type_trains_on_the_plain_engine(train, overrides, steps):
    results = train("model.hidden=16", *overrides.split()).results
    assert (results["engine"], results["status"], results["steps"]) == ("plain", "finished", steps)
    assert results["test"]["accuracy"] > (0.5 if steps >= 32 else 0)
    assert not torch.are_deterministic_algorithms_enabled()


def test_overfitting_repeats_one_batch_and_a_profiler_reports(train, caplog):
    lightning.pytorch._logger.addHandler(caplog.handler)
    run = train(
        "+trainer.overfit_batches=1", "trainer.max_epochs=30", "model=logreg", "+trainer.profiler=simple"
    )
    lightning.pytorch._logger.removeHandler(caplog.handler)
    assert (
        float(table(run.folder / "metrics.csv")[-1]["train/accuracy"])
        == 1
        > run.results["val"]["accuracy"] + 0.1
    )
    assert "FIT Profiler Report" in caplog.text


def test_a_named_optimizer_keeps_its_own_defaults_and_a_scheduler_steps_each_epoch(train):
    scheduler = "schedule._target_=torch.optim.lr_scheduler.StepLR schedule.step_size=1"
    run = train(
        "model=logreg", "+optimizer._target_=torch.optim.Adam", "optimizer.eps=0.001", *scheduler.split()
    )
    (group,) = checkpoint(run.folder)["optimizer"]["param_groups"]
    assert (group["weight_decay"], group["betas"], group["eps"]) == (0, (0.9, 0.999), 0.001)
    assert [float(row["train/lr"]) for row in table(run.folder / "metrics.csv")] == [0.02, 0.002]


def test_callbacks_and_metrics_from_the_command_line(train):
    run = train(
        "model=logreg",
        f"+callbacks.keep._target_={CALLBACKS}.ModelCheckpoint",
        f"+callbacks.rate._target_={CALLBACKS}.LearningRateMonitor",
        "+metrics.kappa._target_=torchmetrics.CohenKappa",
        "+callbacks.draw._target_=own_models.Histogram",
        "+callbacks.keep.save_weights_only=true",
        "monitor=kappa",
    )
    (kept,) = run.folder.glob("checkpoints/*.ckpt")
    assert isinstance(Classifier.load_from_checkpoint(kept).network, LogisticRegression)
    assert curve(run.folder, "lr-AdamW") and events(run.folder / "callbacks").Tags()["histograms"] == ["w"]
    assert checkpoint(run.folder)["callbacks"]["Histogram"] == {"mean": 0.5}
    assert sigmoidlab.train([f"init={kept}", "trainer.max_steps=1"]).results["val"]["accuracy"] > 0.7
    assert [step for step, _ in curve(run.folder, "val/kappa")] == [32, 64]
    assert 0.7 < run.results["test"]["kappa"] < run.results["test"]["accuracy"]


def test_init_goes_on_from_a_runs_weights_and_settings(train):
    first = train("model.hidden=9", "optimizer=sgd", "trainer.max_epochs=3")
    still = sigmoidlab.train([f"init={first.folder}", "optimizer.lr=1e-9", "trainer.max_epochs=1"])
    assert still.results["val"] == pytest.approx(first.results["val"], abs=1e-5)
    assert still.read_config()["optimizer"] == first.read_config()["optimizer"] | {"lr": 1e-9}
    more = sigmoidlab.train([f"init={first.folder}", "trainer.max_epochs=3"])
    assert more.results["val"]["loss"] < first.results["val"]["loss"]
    with pytest.raises(UserError, match="do not fit"):
        sigmoidlab.train([f"init={first.folder}", "model.hidden=10"])


@pytest.mark.parametrize("names", [("3", "8"), ("three", "eight")])
def test_init_prepares_new_pictures_as_its_run_did(train, names):
    for name, digit in zip(names, (3, 8), strict=True):
        Path("scans", name).mkdir(parents=True)
        for row in np.flatnonzero(SAMPLE.labels == digit)[:40]:
            Image.fromarray(255 - SAMPLE.samples[row].reshape(28, 28)).resize((70, 70)).save(
                f"scans/{name}/{row}.png"
            )
    first = train("model.hidden=32", "trainer.max_epochs=4")
    tuned = sigmoidlab.train([f"init={first.folder}", "data=folder", "data.path=scans", "optimizer.lr=0.003"])
    first.best_checkpoint.unlink()
    model = sigmoidlab.load(tuned)
    assert (model.data["form"], model.classes) == (
        "digit",
        list(mnist.DIGITS) if "3" in names else sorted(names),
    )
    assert evaluate(model, own_part(model, "test"))["accuracy"] == tuned.results["test"]["accuracy"]
    assert np.mean([p.label == names[0] for p in model.predict(f"scans/{names[0]}")]) > 0.85


def test_init_keeps_a_tables_columns_and_scaling():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(5, 2, (200, 2)), columns=["a", "b"]).eval("label = a > 5")
    frame[:100].to_csv("first.csv", index=False)
    frame[100:].iloc[:, ::-1].to_csv("second.csv", index=False)
    first = sigmoidlab.train("data=csv data.path=first.csv model=logreg optimizer.lr=0.05")
    second = sigmoidlab.train([f"init={first.folder}", "data.path=second.csv", "optimizer.lr=1e-9"])
    np.testing.assert_allclose(
        *(sigmoidlab.load(run).probabilities(frame) for run in (first, second)), atol=1e-5
    )
    assert second.results["val"]["accuracy"] >= 0.8


def test_a_fit_that_goes_on_for_more_epochs_still_learns():
    data, losses = DataModule("mnist_5k"), []
    for epochs, start in ((1, None), (3, "first.ckpt")):
        (trainer := Trainer(max_epochs=epochs)).fit(
            model := Classifier(MLP(784, 16, 10)), data, ckpt_path=start
        )
        trainer.save_checkpoint("first.ckpt")
        losses.append(model.scores["loss"])
    assert losses[1] < 0.7 * losses[0]


def test_weight_averaging_has_the_last_word_and_a_found_rate_holds(train):
    arguments = "swa_lrs:0.1,swa_epoch_start:2,annealing_epochs:1"
    swa = f"+callbacks.swa={{_target_:{CALLBACKS}.StochasticWeightAveraging,{arguments}}}"
    run = train("model=logreg", "trainer.max_epochs=6", "monitor=loss", "schedule.warmup=0.9", swa)
    assert run.results["val"]["loss"] not in [
        pytest.approx(float(r["val/loss"])) for r in table(run.folder / "metrics.csv")
    ]
    assert run.results["best_epoch"] == 6

    optimizer = torch.optim.SGD([torch.zeros(1)], 0.02)
    schedule = WarmupDecay(optimizer, 10, warmup=0)
    optimizer.param_groups[0]["lr"] = 0.5
    optimizer.step()
    schedule.step()
    assert schedule.get_last_lr() == [0.45]


def test_the_stack_refuses_an_edited_network(train, monkeypatch):
    monkeypatch.setattr(MLP, "forward", lambda self, x: nn.Sequential.forward(self, x.flatten(1)).tanh())
    with pytest.raises(UserError, match="Add engine=plain"):
        train()


def test_a_datamodules_class_weights_and_sizes_count_under_a_plain_trainer():
    x = np.random.default_rng(0).normal(size=400)
    pd.DataFrame({"x": x, "label": np.arange(400) % 10 == 0}).to_csv("t.csv", index=False)
    chances = []
    for weight in (None, "balanced"):
        data, model = (
            DataModule("csv", path="t.csv", class_weight=weight),
            Classifier(LogisticRegression(1, 2), lr=0.1),
        )
        Trainer(max_epochs=4).fit(model, data)
        chances.append(model.predict_step(torch.zeros(1, 1))[0, 1].item())
    assert chances == pytest.approx([0.1, 0.5], abs=0.08)
    with pytest.raises(sigmoidlab.UserError, match="has 1 inputs and 2 classes"):
        Trainer(max_epochs=1).fit(Classifier(LogisticRegression(3, 2)), data)
