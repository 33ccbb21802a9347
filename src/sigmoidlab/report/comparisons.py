"""The pages for a sweep, and for several runs side by side."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sigmoidlab.config.keys import flatten
from sigmoidlab.report import plots
from sigmoidlab.report.curves import overlaid
from sigmoidlab.report.page import Page, Section, Table
from sigmoidlab.runs.defaults import data_title, shareable
from sigmoidlab.runs.folder import Results, Run
from sigmoidlab.runs.scores import (
    METRICS,
    Scores,
    full_scores,
    metric_title,
    score_table,
    show_interval,
    val_title,
)
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.runs.uncertainty import (
    Difference,
    intervals,
    paired_difference,
    read_by_row,
    sentence,
    show_difference,
)
from sigmoidlab.sweep.leaderboard import Row, by_group, rank, readable, retraining_overrides
from sigmoidlab.sweep.verdict import Verdict

_MOST_CELLS = 16  # along a side of the heat map


def sweep_page(sweep: Sweep) -> Page:
    rows = [replace(row, setting=shareable(row.setting)) for row in rank(sweep)]
    configs = [
        run.read_config()
        for members in by_group(rows)
        if (run := sweep.run(next(iter(members[0].trials)))).is_readable
    ]
    title = f"Sweep of {len(sweep.index['trials']):,} trials"
    title += f" on {', '.join(dict.fromkeys(map(data_title, configs)))}" if configs else ""
    page = Page(f"{configs[0]['name']}: {title}" if configs and configs[0]["name"] else title)
    if not rows:
        page.notices.append("This sweep stopped before its first trial.")
    elif not sweep.winners:
        page.notices.append("This sweep has no winner yet. Its trials are shown as far as they came.")
    for members in (groups := by_group(rows)):
        place = f", group {members[0].group} of {len(groups)}" if len(groups) > 1 else ""
        page.sections.extend(
            replace(part, title=part.title + place) for part in _group_sections(sweep, members)
        )
    return page


def _group_sections(sweep: Sweep, rows: list[Row]) -> Iterator[Section]:
    verdict, best = Verdict(sweep, rows), rows[0]
    if sweep.winners and best.finished:
        tested = f" Only this setting met the test set: {score}." if (score := verdict.test_score()) else ""
        given = shareable(
            dict(
                word.partition("=")[::2]
                for word in retraining_overrides(sweep, best.finished[0])
                if "=" in word
            )
        )
        yield Section(
            "The winner" if verdict.has_winner else "The best mean",
            " ".join([f"Trial {best.name}.{tested}", *verdict.sentences()]),
            tables=_differences(
                {metric: verdict.between_the_best(metric) for metric in METRICS}, "best minus second"
            ),
            code=shlex.join(["sigmoidlab", "train", *map("=".join, given.items())]),
        )
    text = (
        f"Ranked by {metric_title(best.monitor)}. Trials that differ only in seed or fold share a row, "
        "with their mean and standard deviation."
    )
    yield Section("Leaderboard", text, tables=[Table(*readable(rows, verdict.ties))])
    yield from _heat_map(rows)
    # Each setting's best trial comes before any repeats, so that the colours show ten settings.
    firsts = [(row, (row.finished or list(row.trials))[0]) for row in rows]
    trials = firsts + [(row, name) for row in rows for name in row.trials]
    runs = {f"{name}: {' '.join(row.setting.values())}".rstrip(": "): sweep.run(name) for row, name in trials}
    text = f"Named by trial, then {', '.join(best.setting) or 'nothing else'}. The best ten are in colour."
    yield Section("Learning curves", text, pictures=overlaid(runs))


def comparison_page(runs: Mapping[str, Run]) -> Page:
    results = {name: run.results for name, run in runs.items()}
    configs = [run.read_config() for run in runs.values()]
    page = Page(f"{len(runs)} runs on {', '.join(dict.fromkeys(map(data_title, configs)))}")
    page.notices.extend(
        f"{n} is {r.get('status', 'waiting')}." for n, r in results.items() if r.get("status") != "finished"
    )
    flat = [shareable(dict(flatten(config))) for config in configs]
    keys = dict.fromkeys(key for config in flat for key in config)
    settings = [[key, *(str(config.get(key, "-")) for config in flat)] for key in keys]
    differing = [row for row in settings if len(set(row[1:])) > 1]

    if scored := {name: own for name, own in results.items() if own.get("val")}:
        part = "test" if all("test" in own for own in scored.values()) else "val"
        page.sections.append(_scores(scored, part, losses_differ=len({c["loss"] for c in configs}) > 1))
        sums = [{own["data"].get(key, name) for name, own in scored.items()} for key in ("checksum", "split")]
        if min(map(len, sums)) > 1:
            page.notices.append("These runs used different data, so their scores do not rank them.")
        elif part == "test" or all(val_title(own) != "training" for own in scored.values()):
            page.sections.extend(_paired({name: runs[name] for name in scored}, part))
    tables = [Table(["", *runs], differing)] if differing else []
    page.sections.append(Section("Settings that differ", "" if differing else "None.", tables=tables))
    page.sections.append(Section("Learning curves", pictures=overlaid(runs)))
    return page


def _scores(results: Mapping[str, Results], part: str, losses_differ: bool) -> Section:
    scores: dict[str, Scores] = {}
    for name, own in results.items():
        title, scores[name] = list(full_scores(own).items())[part == "test"]
        scores[name].pop("loss" if losses_differ else "log_loss", None)
    bounds = {name: (own.get("intervals") or intervals(own)).get("accuracy") for name, own in scores.items()}
    header, body = score_table("run", scores)
    rows = [[*row, show_interval("accuracy", bounds[row[0]]), *_costs(results[row[0]])] for row in body]
    drawn = {name: (ends[0], scores[name]["accuracy"], ends[1]) for name, ends in bounds.items() if ends}
    return Section(
        "Scores",
        f"On the {title} samples. An interval allows for their luck, and not for that of the seed.",
        tables=[Table([*map(metric_title, header), "accuracy, 95% interval", "parameters", "seconds"], rows)],
        pictures=plots.intervals(drawn, f"{title} accuracy") if drawn else [],
    )


def _paired(runs: Mapping[str, Run], part: str) -> Iterator[Section]:
    (first, own), *others = ((name, [[read_by_row(run.folder, part)]]) for name, run in runs.items())
    for name, other in others:
        found = {metric: paired_difference(own, other, metric) for metric in METRICS}
        for metric, difference in [(metric, found[metric]) for metric in found if found[metric]][:1]:
            assert difference
            text = sentence(first, name, metric, difference)
            yield Section(f"{first} against {name}", text, tables=_differences(found, "first minus second"))


def _differences(found: Mapping[str, Difference | None], heading: str) -> list[Table]:
    rows = [
        [metric_title(metric), *show_difference(metric, difference), "yes" if difference.is_clear else "no"]
        for metric, difference in found.items()
        if difference
    ]
    return [Table(["", heading, "paired 95% interval", "clear"], rows)] if rows else []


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
