import pytest
from helpers import assert_same_weights

pytestmark = pytest.mark.gpu
EXACT = ("trainer.precision=64-true", "trainer.gradient_clip_val=1")


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("replay", ["false", "true"])
def test_the_gpu_follows_the_cpu(train, optimizer, replay):
    on_cpu = train(*EXACT, f"optimizer={optimizer}")
    on_gpu = train(
        *EXACT, f"optimizer={optimizer}", "trainer.accelerator=gpu", f"trainer.cuda_graph={replay}"
    )
    assert on_gpu.results["device"].startswith("cuda")
    assert_same_weights(on_cpu.folder, on_gpu.folder, 1e-8)


def test_a_users_module_trains_on_the_gpu(train):
    run = train("model._target_=own_models.Convolutional", "trainer.accelerator=gpu")
    assert run.results["test"]["accuracy"] > 0.7


@pytest.mark.parametrize("replay", ["false", "true"])
def test_overlapping_stacks_on_the_gpu_follow_the_cpu(sweep, replay):
    grid = (*EXACT, "model.hidden=8,16,32", "optimizer.lr=0.01,0.02", "seed=0,1")
    on_gpu = sweep(*grid, "trainer.accelerator=gpu", f"trainer.cuda_graph={replay}")
    for ours, reference in zip(on_gpu.runs, sweep(*grid).runs, strict=True):
        assert_same_weights(ours.folder, reference.folder, 1e-8)


def test_a_search_pauses_and_resumes_on_the_gpu_as_on_the_cpu(sweep):
    search = (
        *EXACT,
        "search=optuna",
        "search.trials=4",
        "search.keep=0.5",
        "optimizer.lr=interval(0.001,0.05)",
    )
    on_gpu = sweep(*search, "trainer.accelerator=gpu")
    assert_same_weights(on_gpu.winner.folder, sweep(*search).winner.folder, 1e-8)


def test_distortions_work_under_replay(train):
    words = (*EXACT, "data.augment=1", "trainer.accelerator=gpu")
    assert_same_weights(train(*words).folder, train(*words, "trainer.cuda_graph=true").folder, 1e-8)
