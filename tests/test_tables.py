import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import checkpoint
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.config import settings
from sigmoidlab.data.readers import mnist
from sigmoidlab.data.sources import load_dataset

IRIS = load_iris()
SPECIES = IRIS.target_names[IRIS.target].tolist()
HEADER = ["sepal length", "sepal width", "petal length", "petal width", "species"]
ROWS = [[*map(str, values), name] for values, name in zip(IRIS.data.tolist(), SPECIES, strict=True)]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def read(content, name="table.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dataset(settings.Data("csv", path=name, **options))


CLEAN = text([HEADER, *ROWS])
FORMS = {
    "clean": CLEAN,
    "no header": text(ROWS),
    "BOM": "\ufeff" + CLEAN,
    "CR": text([HEADER, *ROWS], end="\r"),
    "CRLF": text([HEADER, *ROWS], end="\r\n"),
    "padded": text([HEADER, *ROWS], " , "),
    "tabs": text([HEADER, *ROWS], "\t"),
    "spaces": text([["", *row] for row in ROWS], "   "),
    "decimal commas": text([HEADER, *ROWS], ";").replace(".", ","),
    "decimal commas, no header": text(ROWS, ";").replace(".", ","),
    "quoted decimal commas": text([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]).replace(
        ".", ","
    ),
    "title": "Irises, as of 1936\n\n" + CLEAN,
    "padded title": "Irises,,,,\n,,,,\n" + CLEAN,
    "title, no header": "Fisher's irises\n" + text(ROWS),
    "Excel's separator line": "sep=;\n" + text([HEADER, *ROWS], ";"),
    "empty rows": "\n" + text([HEADER, [""], *ROWS[:70], [""] * 5, ["  "], *ROWS[70:], [""] * 5]),
    "trailing separators": text([HEADER, *ROWS], end=",,\n"),
    "pandas index": text([["", *HEADER], *([str(k), *row] for k, row in enumerate(ROWS))]),
    "R row names": text([HEADER, *([f'"{k + 1}"', *row] for k, row in enumerate(ROWS))]),
    "id": text([["Id", *HEADER], *([f"p{k * 7}", *row] for k, row in enumerate(ROWS))]),
    "index, no header": text([[str(k + 1), *row] for k, row in enumerate(ROWS)]),
    "counted names": text([list("01234"), *ROWS]),
    "label first": text([[row[-1], *row[:-1]] for row in [HEADER, *ROWS]]),
    "a label in wide letters": CLEAN.replace("setosa", "\uff53etosa", 3),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.replace("species", "espèce").encode("cp1252"),
    "two headers": text([[f"X{k}" for k in range(5)], HEADER, *ROWS]),
    "units": text([HEADER, ["cm"] * 4 + [""], *ROWS]),
    "numbers for names": text([["400", "410", "420", "430", "variety"], *ROWS]),
    "ids from 1001, no header": text([[str(k + 1001), *row] for k, row in enumerate(ROWS)]),
    "row names, no header": text([[f"IRIS_{k}", *row] for k, row in enumerate(ROWS)], "  "),
    "dates and remarks": text(
        [
            ["seen", "remark", *HEADER],
            *([f"2020-01-{k % 28 + 1}", f'"no. {k}, dry"', *r] for k, r in enumerate(ROWS)),
        ]
    ),
    "units in cells": text([HEADER, *([f"{row[0]} cm", *row[1:]] for row in ROWS)]),
    "totals": text([HEADER, *ROWS, [""], ["Total", "458.6", "563.7", "179.9", "3"], ["Source: Fisher"]]),
    "currency": text([HEADER, *([f"${row[0]}", *row[1:]] for row in ROWS)]),
    "rows without a label": text([HEADER, *ROWS, [*"1234", ""], [*"1234", "?"], [*"1234", "NA"]]),
    "a label in capitals": CLEAN.replace("setosa", "SETOSA", 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_reads_like_the_clean_one(form):
    dataset = read(FORMS[form])
    assert np.array_equal(dataset.samples, IRIS.data)
    assert [dataset.classes[k] for k in dataset.labels] == SPECIES


@given(
    features=st.integers(1, 6),
    separator=st.sampled_from([",", ";", "\t", " "]),
    flags=st.tuples(*[st.booleans()] * 5),
    names=st.sampled_from([("no", "yes"), ("1", "2", "3"), ("NA", "None"), ("-1", "1")]),
)
def test_random_tables_from_pandas_round_trip(features, separator, flags, names):
    header, index, label_first, comma, zipped = flags
    values = np.random.default_rng(features).normal(0, 100, (40, features)).round(4)
    labels = [names[k % len(names)] for k in range(40)]
    frame = pd.DataFrame(values, columns=[f"x{k}" for k in range(features)])
    frame.insert(0 if label_first else features, "kind", labels)
    content = frame.to_csv(
        sep=separator, header=header, index=index and separator != " ", decimal="," if comma else "."
    )
    dataset = read(gzip.compress(content.encode()), "t.csv.GZ") if zipped else read(content)
    np.testing.assert_allclose(dataset.samples, values, rtol=1e-12)
    assert [dataset.classes[k] for k in dataset.labels] == labels


def edited(row, column, cell, header=(HEADER,)):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = cell
    return text([*header, *rows])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + edited(3, 2, "1.4x"), "row 7, column 'petal length': '1.4x' is not a number"),
        (edited(0, 2, "x", header=()), "row 1, column 2: 'x' is not a number.*data.header=true"),
        (edited(0, 4, "kind", header=()), "may be a header. Give data.header"),
        (
            "size;kind\n" + "873;cat\n1.261;dog\n" * 9,
            "row 3: the mark in 1.261 may be for decimals or thousands",
        ),
        (
            text([[*row, row[-1][:2]] for row in ROWS]),
            "not clear which column.*\n  data.label=5\n  data.label=4",
        ),
        (b"\xd0\xcf\x11\xe0\0\0\1" * 9, "is not text"),
        (b"PK\3\4 cut", "not a whole xlsx"),
        (edited(80, 0, "inf"), "row 82"),
        (edited(80, 4, "a,b"), "row 82: 6 cells"),
        ("size,kind\n" + '873,cat\n"1,261",dog\n' * 9, "decimals or thousands"),
        (CLEAN.replace("sepal width", "sepal length"), "2 columns named"),
        ("", "is empty"),
        (text([HEADER]), "no data"),
        (text([HEADER, *ROWS[:50]]), "only the class 'setosa'"),
        (text([[str(k % 2), str(k / 7), str(k % 3)] for k in range(50)]), "not clear which column"),
        (
            text([["x", "label"], *([str(k / 3), str(k / 7)] for k in range(50))]),
            "does not look like classes",
        ),
    ],
    ids=lambda value: value[:30] if len(value) < 100 else "",
)
def test_a_bad_table_names_the_cause(content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize("label", ["Grade", "grade", 1, -2])
def test_the_label_column_can_be_named(label):
    dataset = read(
        text([["a", "Grade", "b"], *([str(k % 2), str(k % 3 + 1), str(k / 7)] for k in range(50))]),
        label=label,
    )
    assert (dataset.classes, dataset.schema["features"]) == (("1", "2", "3"), ["a", "b"])


@pytest.mark.parametrize("header", [True, False])
def test_a_digit_table_becomes_pictures(header):
    sample = mnist.load_sample()
    frame = pd.DataFrame(sample.samples[::20], columns=[f"pixel{k}" for k in range(784)])
    frame.insert(0, "label", sample.labels[::20])
    dataset = read(frame.to_csv(index=False, header=header))
    assert (dataset.form, dataset.shape, dataset.classes) == ("digit", (1, 28, 28), mnist.DIGITS)
    assert np.array_equal(dataset.samples, sample.samples[::20])


def test_one_feature_and_two_classes_learn_by_default():
    hours = np.random.default_rng(0).uniform(1e9, 1e9 + 10, 200)
    pd.DataFrame({"hours": hours, "passed": hours > 1e9 + 5}).to_csv("t.csv", index=False)
    run = sigmoidlab.train("data=csv data.path=t.csv model=logreg")
    assert (run.results["parameters"], run.results["data"]["classes"]) == (2, ["False", "True"])
    assert run.results["test"]["accuracy"] >= 0.9
    assert [p.label for p in sigmoidlab.load(run).predict([1e9 + 1, 1e9 + 9])] == ["False", "True"]


def test_each_fold_is_scaled_by_its_own_training_part():
    dataset = read(CLEAN)
    swept = sigmoidlab.train(
        "-m data=csv data.path=table.csv data.fold=0,1 trainer.max_epochs=1 cluster.workers=1"
    )
    for fold, run in enumerate(swept.runs):
        train, scaling = IRIS.data[dataset.split(fold, 5).train], checkpoint(run.folder)["scaling"]
        np.testing.assert_allclose([scaling["offset"], 1 / scaling["scale"]], [train.mean(0), train.std(0)])


def test_prediction_finds_its_columns_in_every_form():
    read(CLEAN)
    run = sigmoidlab.train("data=csv data.path=table.csv trainer.max_epochs=50")
    Path("table.csv").unlink()
    model = sigmoidlab.load(run)
    expected = model.probabilities(IRIS.data)
    assert (expected.argmax(1) == IRIS.target).mean() > 0.94

    forms = {name: form for name, form in FORMS.items() if name not in ("counted names", "numbers for names")}
    forms["reordered"] = text([row[::-1] for row in [[name.upper() for name in HEADER], *ROWS]])
    forms["unlabelled"] = text([row[:-1] for row in ROWS])
    forms["ids, unlabelled"] = text([[str(k + 1001), *row[:-1]] for k, row in enumerate(ROWS)])
    for name, content in forms.items():
        Path("new.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        np.testing.assert_allclose(model.probabilities("new.csv")[:150], expected, atol=1e-6, err_msg=name)
    assert np.array_equal(
        model.probabilities(pd.DataFrame(IRIS.data, columns=HEADER[:4]).iloc[:, ::-1]), expected
    )
    row = pd.DataFrame(IRIS.data, columns=HEADER[:4]).convert_dtypes().iloc[0, ::-1]
    np.testing.assert_allclose(model.probabilities(row), expected[:1], rtol=1e-4)

    Path("new.csv").write_text(CLEAN.replace("petal width", "other"))
    with pytest.raises(UserError, match="lacks columns that the network needs: petal width"):
        model.predict("new.csv")
