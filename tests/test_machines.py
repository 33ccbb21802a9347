"""GPUs, containers and clusters that are not here: fake tensors stand for a card, and mocks for the rest."""

import gc
import subprocess
import weakref
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import ROOT
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from sigmoidlab import UserError
from sigmoidlab.config import settings
from sigmoidlab.config.keys import changed
from sigmoidlab.data import batches
from sigmoidlab.runs.folder import Run, Trial
from sigmoidlab.stack import fit, lane
from sigmoidlab.stack.trials import Stack
from sigmoidlab.sweep import local, slurm
from sigmoidlab.training import device
from sigmoidlab.training.callbacks import Recorder
from sigmoidlab.training.fit import make_data, make_model
from sigmoidlab.training.record import Record
from sigmoidlab.training.watcher import Watcher

CUDA = torch.device("cuda", 0)
without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="pretends to have one")


class Operations(TorchDispatchMode):
    """Counts every operation, views included, and each copy from the GPU."""

    def __init__(self):
        super().__init__()
        self.counts, self.copies, self.outer_products = Counter(), 0, 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        if operation.namespace == "aten":
            self.counts[operation] += 1
        if isinstance(result, torch.Tensor) and result.is_cpu:
            self.copies += any(isinstance(given, torch.Tensor) and given.is_cuda for given in arguments)
        self.outer_products += operation is torch.ops.aten.bmm.default and arguments[0].shape[2] == 1
        return result


@pytest.fixture
def records(train):
    """Trials that believe they are on a GPU.

    Their epochs are shuffled in earnest, before the pretence begins.
    """

    def make(overrides, varied):
        config = train("trainer.max_steps=1", "test=false", *overrides.split()).read_config()
        made = []
        for values in varied:
            trial = Trial(
                Run(Path("nowhere")), settings.parse(changed(config, {"trainer.max_steps": -1} | values))
            )
            made.append(Record(trial, make_model(trial, data := make_data(trial)), data))
            made[-1].device = CUDA
        return made, [record.data.epoch(0, 0) for record in made]

    yield make
    batches._on_device.cache_clear()


def pretending():
    """On a fake tensor, a mix of devices raises, and so does any wait for a value."""
    return FakeTensorMode(allow_non_fake_inputs=True)


def one_epoch(stack, epochs):
    blocks = list(stack.feed.epoch_blocks(epochs[: len(stack.feed.streams)], range(stack.epoch_steps)))
    return [stack.train(block) for block in blocks], blocks[0]


@pytest.mark.parametrize(
    ("overrides", "key", "values"),
    [
        ("trainer.gradient_clip_val=1 data.batch_size=1333", "optimizer.lr", (0.1, 0.2)),
        ("optimizer=sgd optimizer.weight_decay=0.1 loss=mse model.activation=tanh", "seed", (0, 1)),
        ("data.upstrokes=0.1 model=logreg", "data.augment", (0, 1)),
        ("model=autoencoder", "seed", (0, 1)),
        (f"data=csv data.path={ROOT}/examples/hours.csv", "data.fold", (0, 1)),
    ],
)
def test_the_stack_trains_and_validates_without_waiting_for_the_gpu(records, overrides, key, values):
    made, epochs = records(overrides, [{key: value} for value in values])
    with pretending():
        stack = Stack(made)
        with Operations() as seen:
            measures = stack.measure(*one_epoch(stack, epochs), validates=True)
            stack.settle([True, False])
        assert {(values.device, len(values)) for values in measures.values()} == {(CUDA, 2)}
        assert stack.only([1]).state.device == CUDA
    assert (seen.copies, seen.outer_products) == (0, 0)


@pytest.mark.parametrize("overrides", ["data.augment=1 model.dropout=0.1", "model=autoencoder engine=plain"])
def test_the_plain_engine_steps_without_waiting_for_the_gpu(records, overrides, monkeypatch):
    (record,), (epoch,) = records(overrides, [{}])
    model, data = record.model, record.data
    monkeypatch.setattr(data, "epoch", lambda *_: epoch)
    monkeypatch.setattr(data, "_position", lambda: (0, 0))
    trainer = SimpleNamespace(
        strategy=SimpleNamespace(root_device=CUDA), precision="32-true", is_last_batch=False, global_step=0,
        log_every_n_steps=50, accumulate_grad_batches=1, current_epoch=0, num_training_batches=32,
    )  # fmt: skip
    model.trainer = data.trainer = trainer
    recorder = Recorder(record, None, Watcher())
    recorder.rate = 1
    with pretending(), torch.no_grad():
        for layer in model.network.linears:
            layer.weight, layer.bias = (torch.nn.Parameter(p.to(CUDA)) for p in (layer.weight, layer.bias))
        with Operations() as seen:
            outputs = model.training_step(batch := next(iter(data.train_dataloader())), 0)
            recorder.on_train_batch_end(trainer, model, outputs, batch, 0)
    assert (outputs["loss"].device, recorder.batches[0][-1].device, seen.copies) == (CUDA, CUDA, 0)


def test_a_step_and_an_epochs_end_cost_as_much_for_256_trials_as_for_4(records, monkeypatch):
    sweeps = [
        records("data.batch_size=1000", [{"optimizer.lr": k + 1.0} for k in range(n)]) for n in (4, 256)
    ]
    monkeypatch.setattr(torch.Tensor, "numpy", lambda self: np.zeros(self.shape))  # a fake has no values
    costs = []
    for made, epochs in sweeps:
        with pretending():
            stack = Stack(made)
            tallies, block = one_epoch(stack, epochs)
            (own,) = stack.lanes
            arguments = (
                block.x[0].expand(len(made), -1, -1),
                block.y[0],
                own.optimizer.plan(np.array([1]), np.array([1.0]))[0],
            )
            with Operations() as step:
                own.step(*arguments)
            with Operations() as end:
                stack.report(stack.measure(tallies, block, validates=True))
                stack.settle([True] * len(made))
        costs.append((step.counts.total(), end.counts.total(), end.copies))
    assert costs[0] == costs[1]
    assert costs[0][0] <= 35 and costs[0][2] == 1


def test_graphs_end_with_their_fit(train, monkeypatch):
    class Replayed:
        def __init__(self, state):
            alive.add(self)

        def replay(self, function, *arguments):
            replays.append(len(arguments[0]))
            return function(*arguments)

    alive, replays, make_lane = weakref.WeakSet(), [], lane.Lane.__init__

    def with_graphs(self, *arguments):
        make_lane(self, *arguments)
        self.graphs = Replayed(None)

    monkeypatch.setattr(lane.Lane, "__init__", with_graphs)
    gc.disable()
    try:
        train("trainer.max_epochs=1", "model.hidden=8")
        assert (replays, len(alive)) == ([16, 15, 1], 0)
    finally:
        gc.enable()


@pytest.fixture
def listed_gpus(monkeypatch):
    """Two cards that NVML lists, and that CUDA cannot start."""
    monkeypatch.setattr(torch.cuda, "_device_count_nvml", lambda: 2)
    monkeypatch.setenv("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    device.gpu_problem.cache_clear()


@without_a_gpu
@pytest.mark.parametrize("engine", ["stack", "plain"])
def test_a_card_that_cannot_start_is_passed_over(train, listed_gpus, capsys, engine):
    words = ("trainer.max_steps=2", f"engine={engine}")
    assert [train(*words, f"trainer.accelerator={a}").results["device"] for a in ("cpu", "auto")] == [
        "cpu"
    ] * 2
    assert capsys.readouterr().err.count("training on the CPU") == 1
    with pytest.raises(UserError, match="GPU cannot be used"):
        train(*words, "trainer.accelerator=gpu")


def test_a_card_too_old_for_this_torch_is_named(listed_gpus, monkeypatch, capsys):
    def launch(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore")

    monkeypatch.setattr(torch, "zeros", launch)
    assert device.choose_device(settings.Trainer()).type == "cpu"
    assert "no kernel image" in capsys.readouterr().err


@without_a_gpu
def test_only_a_sweeps_workers_touch_a_card(sweep, listed_gpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: pytest.fail("The parent has started CUDA"))
    with pytest.raises(UserError, match=r"GPU cannot be used: .*(driver|CUDA)"):
        sweep("trainer.accelerator=gpu", "seed=0")


@pytest.mark.parametrize("started", ["cuda", "autograd"])
def test_a_cpu_sweep_does_not_fork_what_would_not_survive_it(sweep, monkeypatch, started):
    methods, get_context = [], local.multiprocessing.get_context
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: started == "cuda" and not methods)
    monkeypatch.setattr("sigmoidlab.sweep.worker._has_autograd", lambda: False)  # only a fork inherits this
    monkeypatch.setattr(
        local.multiprocessing, "get_context", lambda name: methods.append(name) or get_context(name)
    )
    assert sweep("seed=0", "engine=plain").winner
    assert methods == ["fork"] * (started == "autograd") + ["spawn"]


@pytest.mark.parametrize(("given", "indices"), [("auto", [0, 1]), (1, [0]), ((1,), [1]), ((0, 1), [0, 1])])
def test_a_sweep_takes_the_cards_that_it_is_given(listed_gpus, given, indices):
    assert [card.index for card in device.wanted_devices(settings.Trainer(devices=given))] == indices


def test_workers_are_sized_from_a_containers_limits(sweep, stack_heights, monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text("1000\n")
    monkeypatch.setattr(local, "_CGROUP", tmp_path)
    sweep("optimizer.lr=0.01,0.02")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # which joblib treats as it does a quota
    sweep("optimizer.lr=0.01,0.02")
    assert stack_heights() == [2, 2]


def test_a_stack_saves_every_few_seconds_and_not_every_epoch(train, monkeypatch):
    clock, saved, save, end_epoch = [0], [], Record.save, Record.end_epoch
    monkeypatch.setattr(fit, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(fit, "_SECONDS_EACH", 100)  # as for a tall stack
    monkeypatch.setattr(
        Record, "end_epoch", lambda *given: clock.__setitem__(0, clock[0] + 1) or end_epoch(*given)
    )
    monkeypatch.setattr(Record, "save", lambda *given: saved.append(clock[0]) or save(*given))
    train("model=logreg", "trainer.limit_train_batches=1", "trainer.max_epochs=20")
    assert saved == [6, 12, 18, 20]


@pytest.mark.parametrize(
    ("reasons", "shown"),
    [(["InvalidAccount", "None"], 0), (["InvalidAccount"] * 9, 1), (["QOSMinGRES"], None)],
)
def test_slurms_reasons_for_waiting(monkeypatch, tmp_path, reasons, shown):
    def run(command, **_):
        assert command[0] != "squeue" or "--all" in command
        return subprocess.CompletedProcess(command, 0, queue.pop(0) if queue else "", "")

    queue, clock, notes = [], [0], []
    monkeypatch.setattr(slurm.subprocess, "run", run)
    passing = SimpleNamespace(monotonic=lambda: clock[0], sleep=lambda _: clock.__setitem__(0, clock[0] + 10))
    monkeypatch.setattr(slurm, "time", passing)
    watcher = SimpleNamespace(noted=notes.extend, advanced=lambda _: None)
    workers, waiting = (
        slurm.SlurmWorkers(settings.Cluster(), None, watcher, tmp_path),
        [Trial(Run(tmp_path), None)],
    )
    queue += reasons
    if shown is None:
        with pytest.raises(UserError, match="QOSMinGRES"):
            workers._wait(waiting)
    else:
        workers._wait(waiting)
        assert sum("InvalidAccount" in note for note in notes) == shown
