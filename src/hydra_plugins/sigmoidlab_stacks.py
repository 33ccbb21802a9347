"""Hydra's way into sigmoidlab's sweeps. Every installed Hydra program imports this, so it is bare."""

from collections.abc import Sequence
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class StackLauncher(Launcher):
    """Trains the jobs that it is given as stacks, where Hydra's own would call the task once for each."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        from sigmoidlab.api import Task
        from sigmoidlab.config.launcher import Launch

        assert isinstance(task_function, Task), "This launcher serves sigmoidlab's own program."
        self.task, self.session = (
            task_function,
            Launch(config, hydra_context, task_function, task_function.watcher),
        )

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        return self.session.grid(job_overrides, initial_job_idx)


class StackSweeper(Sweeper):
    """Adds searches, resuming and the leaderboard. With another launcher, it only expands the grid."""

    def __init__(self, params: dict[str, Any] | None) -> None:
        self.params = params or {}

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.config, self.hydra_context = config, hydra_context
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> Any:
        from sigmoidlab.config.launcher import expand, parse_sweep

        assert self.config and self.hydra_context and self.launcher
        if isinstance(self.launcher, StackLauncher):
            return [self.launcher.task.sweep(self.launcher.session)]
        grid = expand(parse_sweep(self.config, self.hydra_context.config_loader))
        returns = self.launcher.launch(grid, initial_job_idx=0)
        for job in returns:
            _ = job.return_value  # raises if the job failed
        return [returns]


_STORE = ConfigStore.instance()
_STORE.store("stacks", {"_target_": f"{__name__}.StackLauncher"}, "hydra/launcher", provider="sigmoidlab")
_STORE.store(
    "stacks", {"_target_": f"{__name__}.StackSweeper", "params": None}, "hydra/sweeper", provider="sigmoidlab"
)
