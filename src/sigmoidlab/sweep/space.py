"""What a search may try for one setting, read from Hydra's sweep syntax."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override

from sigmoidlab.config.keys import key_of
from sigmoidlab.config.settings import MOST_TRIALS
from sigmoidlab.errors import UserError


@dataclass(frozen=True)
class Dimension:
    """Either `choices`, from each one's spelling to its value, or a range from `low` to `high`."""

    choices: dict[str, Any] = field(default_factory=dict)
    low: float = 0
    high: float = 0
    log: bool = False

    def corners(self) -> list[str]:
        return list(self.choices) or [repr(self.low), repr(self.high)]

    @property
    def is_ordered(self) -> bool:
        return all(type(value) in (int, float) for value in self.choices.values())


def dimension(override: Override) -> Dimension:
    sweep = override.value()
    if not isinstance(sweep, IntervalSweep):
        parser = OverridesParser.create()
        spellings = list(islice(override.sweep_string_iterator(), MOST_TRIALS + 1))
        if not 0 < len(spellings) <= MOST_TRIALS:
            raise UserError(f"{override.input_line} must have 1 to {MOST_TRIALS:,} values. Use interval().")
        choices = Dimension({text: parser.parse_override(f"key={text}").value() for text in spellings})
        return (
            Dimension(dict(sorted(choices.choices.items(), key=lambda c: c[1])))
            if choices.is_ordered
            else choices
        )
    assert sweep.start is not None and sweep.end is not None
    log = "log" in sweep.tags
    if sweep.start >= sweep.end or (log and sweep.start <= 0):
        raise UserError(f"{override.input_line} must run upward, and from above 0 on a log scale.")
    return Dimension(low=sweep.start, high=sweep.end, log=log)


def repeat_values(words: list[str]) -> dict[str, Any]:
    """Of overrides of the seed and the fold."""
    return {key_of(word): yaml.safe_load(word.partition("=")[2]) for word in words}
