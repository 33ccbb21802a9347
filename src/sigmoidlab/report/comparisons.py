"""The pages for a sweep, and for several runs side by side."""

import math
import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from sigmoidlab.config.keys import flatten
from sigmoidlab.report import plots
from sigmoidlab.report.curves import overlaid
from sigmoidlab.report.page import Page, Section, Table
from sigmoidlab.runs.folder import Results, Run
from sigmoidlab.runs.scores import score_table, show_metric
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.sweep.leaderboard import Row, rank, readable, retraining_overrides, show_mean

_MOST_CELLS = 16  # along a side of the heat map
_Z_95 = 1.959964
_PRIVATE = (
    "data.root",
    "data.path",
    "data.mirrors",
    "logger.",
    "callbacks.",
    "init",
    "-",
    "/",
)  # the page is made to be sent on


def sweep_page(sweep: Sweep) -> Page:
    rows, index = rank(sweep), sweep.index
    page = Page(f"Sweep of {len(index['trials']):,} trials")
    if not rows:
        page.notices.append("This sweep stopped before its first trial.")
        return page
    if winner := index.get("winner"):
        results = rows[0].trials[winner]
        score = show_mean(rows[0], rows[0].monitor, "test")
        tested = f" Only its setting met the test set: {score}." if "test" in results else ""
        words = [
            word for word in retraining_overrides(sweep, winner) if not word.lstrip("+").startswith(_PRIVATE)
        ]
        page.sections.append(
            Section(
                "The winner", f"Trial {winner}.{tested}", code=shlex.join(["sigmoidlab", "train", *words])
            )
        )
    else:
        page.notices.append("This sweep has no winner yet. Its trials are shown as far as they came.")
    text = (
        "Validation scores. Trials that differ only in seed or fold share a row, with their mean and spread."
    )
    page.sections.append(Section("Leaderboard", text, tables=[Table(*readable(rows))]))
    page.sections.extend(_heat_map(rows))
    # Each setting's best trial comes before any repeats, so that the colours show ten settings.
    firsts = [(row, (row.finished or list(row.trials))[0]) for row in rows]
    trials = firsts + [(row, name) for row in rows for name in row.trials]
    runs = {f"{name}: {' '.join(row.setting.values())}".rstrip(": "): sweep.run(name) for row, name in trials}
    text = f"Named by trial, then {', '.join(rows[0].setting) or 'nothing else'}. The best ten are in colour."
    page.sections.append(Section("Learning curves", text, pictures=overlaid(runs)))
    return page


def comparison_page(runs: Mapping[str, Run]) -> Page:
    results = {name: run.results for name, run in runs.items()}
    page = Page(f"{len(runs)} runs compared")
    page.notices.extend(
        f"{n} is {r.get('status', 'waiting')}." for n, r in results.items() if r.get("status") != "finished"
    )
    scored = {name: own for name, own in results.items() if own.get("val")}
    if len({own["data"]["checksum"] for own in scored.values()}) > 1:
        page.notices.append("These runs used different data, so their scores do not rank them.")
    part, word = ("test", "test") if all("test" in own for own in scored.values()) else ("val", "validation")
    if scored:
        header, body = score_table("run", {name: own[part] for name, own in scored.items()})
        bounds = {
            name: wilson(own[part]["accuracy"], own["samples"][part])
            for name, own in scored.items()
            if "accuracy" in own[part]
        }
        rows = [
            [*row, _span(bounds.get(name)), *_costs(own)]
            for row, (name, own) in zip(body, scored.items(), strict=True)
        ]
        text = (
            f"On the {word} set. An interval is Wilson's: it allows for the luck of the held-out samples, "
            "and not for that of the seed."
        )
        table = Table([*header, "accuracy, 95% interval", "parameters", "seconds"], rows)
        page.sections.append(
            Section(
                "Scores",
                text,
                tables=[table],
                pictures=plots.intervals(bounds, f"{word} accuracy") if bounds else [],
            )
        )
    page.sections.append(Section("Learning curves", pictures=overlaid(runs)))

    configs = [dict(flatten(run.read_config())) for run in runs.values()]
    keys = [
        key
        for key in dict.fromkeys(key for config in configs for key in config)
        if not key.startswith(_PRIVATE)
    ]
    settings = [[key, *(str(config.get(key, "-")) for config in configs)] for key in keys]
    differing = [row for row in settings if len(set(row[1:])) > 1]
    page.sections.append(
        Section(
            "Settings that differ",
            "" if differing else "None.",
            tables=[Table(["", *runs], differing)] if differing else [],
        )
    )
    return page


def wilson(share: float, samples: int) -> tuple[float, float, float]:
    """The low end, the share, and the high end. Unlike share ± 2 errors, it holds near 100%."""
    pull = _Z_95**2 / samples
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return centre - reach, share, centre + reach


def _span(bounds: tuple[float, float, float] | None) -> str:
    return " to ".join(show_metric("accuracy", end) for end in bounds[::2]) if bounds else "-"


def _costs(results: Results) -> list[str]:
    return [f"{results['parameters']:,}", f"{results['seconds']['fit']:.1f}"]


def _heat_map(rows: Sequence[Row]) -> list[Section]:
    """Of the two settings with the most values. Pruned trials would show only how far they came."""
    finished = [row for row in rows if row.finished]
    keys = sorted(rows[0].setting, key=lambda key: -len({row.setting[key] for row in rows}))[:2]
    if len(keys) < 2 or not finished:
        return []
    metric = finished[0].monitor
    (y_names, y_of), (x_names, x_of) = (_cells({row.setting[key] for row in rows}) for key in keys)
    values = np.full((len(y_names), len(x_names)), np.nan)
    for row in reversed(finished):  # so that a cell ends with its best
        values[y_of[row.setting[keys[0]]], x_of[row.setting[keys[1]]]] = row.mean(metric)
    pictures = plots.heat_map(values, (keys[1], x_names), (keys[0], y_names), metric)
    return [
        Section(
            "The two settings that varied most", "A cell is empty where no trial finished.", pictures=pictures
        )
    ]


def _cells(spellings: set[str]) -> tuple[list[str], dict[str, int]]:
    """The cells' names along one side, and each value's cell. Neighbours share one if there are too many."""
    try:
        ordered = sorted(spellings, key=float)
    except ValueError:
        ordered = sorted(spellings)
    groups = np.array_split(ordered, min(len(ordered), _MOST_CELLS))
    names = [_brief(group[0]) + ("" if len(group) == 1 else "…") for group in groups]
    return names, {str(value): cell for cell, group in enumerate(groups) for value in group}


def _brief(spelling: str) -> str:
    try:
        return f"{float(spelling):.4g}"
    except ValueError:
        return str(spelling)
