"""The page for one run."""

import numpy as np
import yaml

from sigmoidlab.config.keys import changed, flatten
from sigmoidlab.data.schema import as_text, input_names
from sigmoidlab.errors import UserError
from sigmoidlab.inference.evaluate import Labelled, evaluate, own_part
from sigmoidlab.inference.model import TrainedModel
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.report import plots
from sigmoidlab.report.curves import own_curves
from sigmoidlab.report.learned import can_be_drawn, fitted_picture, odds_section
from sigmoidlab.report.page import Layer, Page, Section, Table, from_image
from sigmoidlab.report.probabilities import calibration, ranking_curves
from sigmoidlab.runs.defaults import differences, run_title, shareable
from sigmoidlab.runs.folder import Run
from sigmoidlab.runs.pictures import above_each_other, as_picture, tiled, weights_picture
from sigmoidlab.runs.scores import full_scores, results_table, score_table
from sigmoidlab.training.build import layer_counts

_MISTAKES = 18
_UNITS, _INPUTS_EACH = 8, 12
_COLUMNS = 20  # of a table


def run_page(run: Run) -> Page:
    config, results = run.read_config(), run.results
    page = Page(run_title(config))
    if results.get("status") != "finished":
        page.notices.append(
            f"This run is {results.get('status', 'waiting')} after {results.get('epochs', 0)} epochs."
        )
    if "problem" in results:
        page.notices.append(results["problem"])
    if scores := full_scores(results):
        text = f"From epoch {results['best_epoch']} of {results['epochs']}. " * (results["epochs"] > 1) + (
            f"Training took {results['seconds']['fit']:.1f} s on {results['device']}. "
            f"The run's folder is {run.folder.absolute().name}."
        )
        table = Table(*results_table("", scores, results["data"].get("positive")))
        page.sections.append(Section("Results", text, tables=[table]))
    if changes := differences(config):
        table = Table(["setting", "value"], list(changes.items()))
        page.sections.append(Section("Settings that differ from the defaults", tables=[table]))
    curves = [Section("Learning curves", pictures=own_curves(run))] if results.get("epochs", 0) > 1 else []
    if run.best_checkpoint.exists():
        model = TrainedModel(run.best_checkpoint)
        page.sections.extend([_network(model), *curves])
        part = "test" if "test" in results else "val"  # a report never spends the test set
        _add_findings(page, model, part, list(scores)[-1] if scores else "validation")
    else:
        page.sections.extend(curves)
    if "columns" in results.get("data", ()):
        page.sections.append(Section("How the table was read", code=as_text(results["data"])))
    everything = yaml.safe_dump(
        changed({}, shareable(dict(flatten(config)))), sort_keys=False, allow_unicode=True
    )
    page.sections.append(Section("All settings", code=everything))
    return page


def _add_findings(page: Page, model: TrainedModel, part: str, part_title: str) -> None:
    try:
        data = own_part(model, part)
    except (UserError, OSError):
        page.notices.append(
            "The run's data is missing or has changed, so all that needs its samples is left out."
        )
        page.sections.extend(_first_layer(model))
        return
    if model.rebuilds:
        page.sections.extend(
            [_reconstructions(model, data), *_first_layer(model), *_favourite_inputs(model, data)]
        )
        return
    scores, logits = evaluate(model, data), model.logits(data.values).double()
    probabilities = model.task.prediction(logits, model.loss).numpy()
    where = f"On the {len(data.labels):,} {part_title} samples."
    positive = model.classes.index(model.positive) if model.positive else None
    pictures = ranking_curves(model.loss.output(logits).numpy(), data.labels, scores, model.positive)
    if can_be_drawn(model):
        trained_on = own_part(model, "train")
        page.sections.append(Section("What it has learned", pictures=fitted_picture(model, *trained_on[:2])))
    is_baseline = isinstance(model.network, DenseNetwork) and len(model.network.linears) == 1
    page.sections.extend(_first_layer(model) if is_baseline else [])  # its weights are the finding
    by_class = [Table(*score_table("class", scores["classes"]))]
    page.sections.extend(
        [
            Section(
                "Metrics by class",
                where,
                tables=by_class,
                pictures=plots.confusion(scores["confusion"], model.classes),
            ),
            Section(
                "The probabilities",
                where,
                pictures=pictures + calibration(probabilities, data.labels, positive),
            ),
            _mistakes(model, data, probabilities),
            *([] if is_baseline else _first_layer(model)),
            *_favourite_inputs(model, data),
        ]
    )


def _network(model: TrainedModel) -> Section:
    shape = " × ".join(map(str, model.data["shape"]))
    layers = [Layer("input", [shape], int(np.prod(model.data["shape"])))]
    if isinstance(model.network, DenseNetwork):
        linears = model.network.linears
        functions = [model.network.activation] * (len(linears) - 1) + [model.loss.output_function]
        functions[-1] = "sigmoid" if model.network.has_one_output else functions[-1]
        for linear, function, (_, count) in zip(linears, functions, layer_counts(model.network), strict=True):
            units, inputs = linear.weight.shape
            lines = [f"W: {units} × {inputs}, b: {units}", f"{count:,} parameters"]
            layers.append(Layer(f"{units} {function} unit{'s' * (units > 1)}", lines, units))
    else:
        layers += [Layer(name, [f"{count:,} parameters"]) for name, count in layer_counts(model.network)]
    total = sum(count for _, count in layer_counts(model.network))
    return Section("The network", f"{total:,} parameters, trained on the {model.settings.loss} loss.", layers)


def _reconstructions(model: TrainedModel, data: Labelled) -> Section:
    values = data.values[:: max(1, len(data.values) // _INPUTS_EACH)][:_INPUTS_EACH]
    rebuilt = model.outputs(values)
    if model.data["form"] != "table":
        picture = above_each_other(values, model.scaling.undone(rebuilt), shape=model.data["shape"])
        return Section(
            "Reconstructions", pictures=[from_image(picture, "Inputs above, rebuilt below.", "wide")]
        )
    pairs = zip(model.scaled(values).numpy(), rebuilt, strict=True)
    body = [
        [name, *_cells(row)] for pair in pairs for name, row in zip(("input", "rebuilt"), pair, strict=True)
    ]
    return Section("Reconstructions", "In standardised units.", tables=[Table(["", *_features(model)], body)])


def _mistakes(model: TrainedModel, data: Labelled, outputs: np.ndarray) -> Section:
    predicted, confidence = outputs.argmax(1), outputs.max(1)
    wrong = np.flatnonzero(predicted != data.labels)
    rows = wrong[np.argsort(-confidence[wrong], kind="stable")][:_MISTAKES]
    verdicts = [
        (model.classes[data.labels[r]], model.classes[predicted[r]], f"{confidence[r]:.1%}") for r in rows
    ]
    title, text = "The most confident mistakes", f"{len(wrong):,} of {len(predicted):,} samples are wrong."
    if model.data["form"] == "table":
        body = [[*verdict, *_cells(data.values[row])] for verdict, row in zip(verdicts, rows, strict=True)]
        return Section(
            title,
            text,
            tables=[Table(["true", "predicted", "confidence", *_features(model)], body)] if body else [],
        )
    tiles = [
        from_image(
            as_picture(data.values[row].reshape(model.data["shape"])),
            "{} read as {}, {}".format(*verdict),
            "tile",
        )
        for verdict, row in zip(verdicts, rows, strict=True)
    ]
    return Section(title, text, pictures=tiles)


def _first_layer(model: TrainedModel) -> list[Section]:
    if not isinstance(model.network, DenseNetwork):
        return []
    w, is_baseline = model.network.linears[0].weight.numpy(), len(model.network.linears) == 1
    title = "Each class's template" if is_baseline else "The first layer's weights"
    names = model.classes if is_baseline else [f"unit {k}" for k in range(len(w))]
    if is_baseline and model.positive:
        if model.data["form"] == "table":
            return [odds_section(model)]
        w, names = w[-1:] - (w[:1] if len(w) > 1 else 0), [f"{model.classes[1]}, against {model.classes[0]}"]
    if model.data["form"] == "table":
        rows = [[name, *_cells(unit)] for name, unit in zip(names[:64], w, strict=False)]
        return [
            Section(
                title, "They apply to standardised features.", tables=[Table(["", *_features(model)], rows)]
            )
        ]
    text, shape = (
        "Light on a red pixel raises the unit's z, and on a blue one lowers it.",
        model.data["shape"],
    )
    if is_baseline:
        tiles = [
            from_image(weights_picture(unit[None], shape), name, "tile")
            for name, unit in zip(names[:100], w, strict=False)
        ]
        return [Section(title, text, pictures=tiles)]
    return [
        Section(
            title,
            text,
            pictures=[
                from_image(
                    weights_picture(w[:128], shape, 16), f"{min(len(w), 128)} of {len(w)} units.", "wide"
                )
            ],
        )
    ]


def _favourite_inputs(model: TrainedModel, data: Labelled) -> list[Section]:
    if not isinstance(model.network, DenseNetwork):
        return []
    values, labels = data.values[:10_000], data.labels[:10_000]
    x, sections = model.scaled(values).flatten(1), []
    for layer in range(len(model.network.linears) - 1):
        z = model.network[: 2 * layer + 1](x).numpy().T  # A would tie where it saturates
        units = np.argsort(-model.network[: 2 * layer + 2](x).numpy().var(0), kind="stable")[:_UNITS]
        best = np.argsort(-z[units], 1, kind="stable")[:, :_INPUTS_EACH]
        title = f"What excites hidden layer {layer + 1}"
        text = f"A row for each of the {len(units)} units that vary most: the inputs with its highest z."
        if model.data["form"] == "table":
            body = [
                [f"unit {unit}", model.classes[labels[row]], *_cells(values[row])]
                for unit, row in zip(units, best[:, 0], strict=True)
            ]
            sections.append(Section(title, text, tables=[Table(["", "class", *_features(model)], body)]))
        else:
            grid = tiled(values[best.flatten()].reshape(-1, *model.data["shape"]), best.shape[1])
            caption = "Units " + ", ".join(map(str, units))
            sections.append(
                Section(title, text, pictures=[from_image(as_picture(grid), caption, "plot sharp")])
            )
    return sections


def _features(model: TrainedModel) -> list[str]:
    return input_names(model.data)[:_COLUMNS]


def _cells(values: np.ndarray) -> list[str]:
    return ["" if np.isnan(value) else f"{value:.4g}" for value in values[:_COLUMNS]]
