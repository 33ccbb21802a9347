"""Each trial's config, as Hydra's launchers would compose it but some thirty times faster."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from omegaconf import DictConfig, OmegaConf, read_write

from sigmoidlab.config.jobs import job_config, plain, without_hydra
from sigmoidlab.config.keys import Config, changed
from sigmoidlab.runs.folder import Job


class Composer:
    """Hydra composes once for each choice of groups. Trials that differ in plain values reuse that."""

    def __init__(self, master: DictConfig, loader: ConfigLoader) -> None:
        self.master, self.loader = master, loader
        self.parse = cache(OverridesParser.create(loader).parse_override)
        self.is_group = cache(lambda key: bool(loader.get_group_options(key)))
        self.composed: dict[tuple[str, ...], tuple[DictConfig, DictConfig, Config]] = {}

    def job(self, overrides: Sequence[str], number: int) -> tuple[str, Job]:
        """The name of the trial's folder, and what belongs in it."""
        parsed = [self.parse(word) for word in overrides]
        values = [override for override in parsed if self.is_plain_value(override)]
        shape = tuple(
            o.key_or_group if o in values else word for o, word in zip(parsed, overrides, strict=True)
        )
        if shape not in self.composed:
            whole = self.loader.load_sweep_config(self.master, list(overrides))
            self.composed[shape] = whole, without_hydra(whole), plain(whole.hydra, resolve=False)
        whole, config, hydra = self.composed[shape]
        HydraConfig.instance().cfg = whole  # type: ignore[assignment]  # what ${hydra:...} reads

        for override in values:
            for root in (config, whole):
                OmegaConf.update(root, override.key_or_group, override.value())
        naming = hydra["job"]["config"]["override_dirname"]
        named = sorted(str(o.input_line) for o in parsed if o.key_or_group not in naming["exclude_keys"])
        own = {
            "job.num": number,
            "job.id": str(number),
            "job.override_dirname": naming["item_sep"].join(named).replace("=", naming["kv_sep"]),
            "overrides.task": list(overrides),
        }
        with read_write(whole.hydra):
            for key, value in own.items():
                OmegaConf.update(whole.hydra, key, value)
            name = str(whole.hydra.sweep.subdir)
            folder = str(Path(self.master.hydra.sweep.dir, name).absolute())
            whole.hydra.runtime.output_dir = own["runtime.output_dir"] = folder
        return name, Job(job_config(config, list(overrides)), list(overrides), changed(hydra, own))

    def is_plain_value(self, override: Override) -> bool:
        return (
            override.type in (OverrideType.CHANGE, OverrideType.FORCE_ADD)
            and not (override.package or self.is_group(override.key_or_group))
            and not isinstance(override.value(), dict)
        )
