"""Tables with ids, words, gaps and slips: what training decides, and that prediction keeps to it."""

import csv
import io
import json
import shlex
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from helpers import table
from hypothesis import given
from hypothesis import strategies as st

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.config import settings
from sigmoidlab.data.readers import mnist
from sigmoidlab.data.sources import load_dataset
from sigmoidlab.inference.export import export_onnx, export_weights


def passengers(rows, seed=0, first=1):
    random = np.random.default_rng(seed)
    age, sex = random.uniform(1, 80, rows).round(1), random.choice(["male", "female"], rows)
    return pd.DataFrame(
        {
            "PassengerId": [f"{k:05}" for k in range(first, first + rows)],
            "Name": [f"Passenger, No. {k}" for k in range(rows)],
            "Sex": sex,
            "Age": np.where(random.random(rows) < 0.1, np.nan, age),
            "Port": random.choice(["S", "C", "Q", "?"], rows),
            "Cabin": [f"C{k}" if k % 4 == 1 else "" for k in range(rows)],
            "Booked": pd.date_range("1912-01-01", periods=rows, freq="h"),
            "Stamp": 1.7e9 + random.integers(0, 500, rows) + 0.5,
            "Survived": ((sex == "female") | (age < 15)).astype(int),
        }
    )


def read(frame, **options):
    frame.to_csv("t.csv", index=False)
    return load_dataset(settings.Data("csv", path="t.csv", **options))


def roles(dataset):
    return {column["name"]: column["role"] for column in dataset.schema["columns"]}


def fit(frame, words=""):
    frame.to_csv("t.csv", index=False)
    return sigmoidlab.train(f"data=csv data.path=t.csv trainer.max_epochs=20 model.hidden=32 {words}")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("passengers")
    passengers(600).to_csv(folder / "t.csv", index=False)
    words = "data=csv data.label=Survived trainer.max_epochs=30 model.hidden=32"
    return sigmoidlab.train(f"{words} data.path={folder}/t.csv hydra.run.dir={folder}/run")


def test_each_column_gets_its_role_which_is_printed_and_stored(run):
    stored = {column["name"]: column["role"] for column in run.results["data"]["columns"]}
    assert list(stored.values()) == [
        "id",
        "text",
        "category",
        "number",
        "category",
        "text",
        "time",
        "number",
        "label",
    ]
    assert "id, left out       PassengerId" in run.results["notes"][0]
    assert run.results["test"]["accuracy"] > 0.9
    parts = pd.read_csv(run.folder / "split.csv")
    assert parts["sample"].tolist() == list(range(2, 602))
    assert (
        parts["part"].value_counts().to_dict()
        == run.results["samples"]
        == {"train": 480, "val": 60, "test": 60}
    )


def test_settings_overrule_each_guess():
    frame = passengers(300).assign(Deck=np.arange(300) % 3)
    found = roles(
        read(frame, label="Survived", ignore=("Port", "Age"), categorical="Deck", features="PassengerId")
    )
    assert [found[name] for name in ("Port", "Age", "Deck", "PassengerId")] == [
        "ignored",
        "ignored",
        "category",
        "number",
    ]


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_xlsx_and_parquet_read_like_csv(kind):
    frame = passengers(80)
    getattr(frame, "to_excel" if kind == "xlsx" else "to_parquet")(f"t.{kind}", index=False)
    other = load_dataset(settings.Data("csv", path=f"t.{kind}", label="Survived"))
    assert other.checksum == read(frame, label="Survived").checksum


def test_a_format_that_is_not_read_is_named():
    Path("t.arff").write_text("@relation iris")
    with pytest.raises(UserError, match="is Weka's ARFF"):
        load_dataset(settings.Data("csv", path="t.arff"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_short_spanish_file_in_each_of_excels_encodings(encoding):
    Path("t.csv").write_bytes(
        ("tamaño;año\n" + "".join(f"{k},5;{'ñandú' if k % 2 else 'león'}\n" for k in range(12))).encode(
            encoding
        )
    )
    dataset = load_dataset(settings.Data("csv", path="t.csv"))
    assert (dataset.classes, dataset.schema["features"]) == (("león", "ñandú"), ["tamaño"])


def test_a_table_of_nothing_but_words_with_and_without_its_header():
    frame = pd.DataFrame(
        np.random.default_rng(0).choice(list("abc"), (90, 4)), columns=["type", "cap", "gill", "odor"]
    )
    with_header = read(frame, label=0)
    frame.to_csv("t.csv", index=False, header=False)
    assert load_dataset(settings.Data("csv", path="t.csv", label=0)).checksum == with_header.checksum


@pytest.mark.parametrize("name", ["patient_id", "code"])
@pytest.mark.parametrize(
    "ids", [np.arange(1001, 1301), np.delete(np.arange(1, 302), 7), np.arange(300) * 7 % 300]
)
def test_an_id_is_left_out_wherever_it_stands(name, ids):
    frame = pd.DataFrame(
        {"x": np.random.default_rng(0).integers(0, 5000, 300), name: ids, "label": ids > np.median(ids)}
    )
    assert roles(read(frame)) == {"x": "number", name: "id", "label": "label"}


def test_groups_keep_near_equal_rows_from_scoring():
    random = np.random.default_rng(0)
    rows = random.normal(size=(150, 10)).repeat(10, 0) + random.normal(0, 0.01, (1500, 10))
    frame = (
        pd.DataFrame(rows)
        .add_prefix("x")
        .assign(who=np.arange(150).repeat(10), label=random.integers(0, 2, 150).repeat(10))
    )
    leaky, grouped = (
        fit(frame, words).results
        for words in ("data.ignore=who optimizer.lr=0.03", "data.group=who optimizer.lr=0.03")
    )
    assert grouped["test_intervals"]["accuracy"][0] < 0.5 < 0.85 < leaky["test"]["accuracy"]


def test_xor_from_repeated_rows_and_from_its_truth_table():
    truth = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "label": [0, 1, 1, 0]})
    assert fit(pd.concat([truth] * 250)).results["test"]["accuracy"] == 1
    with pytest.raises(UserError, match=r"data\.holdout=false"):
        fit(truth)
    results = fit(truth, "data.holdout=false trainer.max_epochs=300").results
    assert (results["val"]["accuracy"], "test" in results) == (1, False)


def test_a_test_file_is_the_test_part():
    passengers(50, 1).iloc[:, ::-1].to_csv("test.csv", index=False)
    dataset = read(passengers(200), label="Survived", test_path="test.csv")
    assert [len(rows) for rows in dataset.split()] == [180, 20, 50] and dataset.split().test[0] == 200


def test_wild_cells_are_named_and_do_no_harm():
    x = np.random.default_rng(0).normal(size=3000)
    frame = pd.DataFrame({"x": x, "label": x > 0})
    frame.loc[[5, 2000], "x"] = 999_999
    results = fit(frame, "trainer.max_epochs=5").results
    assert results["test"]["accuracy"] > 0.97
    assert "999999 in row 7 of 'x', 999999 in row 2002 of 'x'" in "".join(results["notes"])


def test_counts_stay_a_table_and_small_pixels_can_be_called_pictures():
    counts = np.random.default_rng(0).poisson(3, (200, 64))
    counts[3, 5] = 130
    frame = pd.DataFrame(counts).add_prefix("n").assign(label=np.arange(200) % 2)
    assert (read(frame).form, read(frame, form="picture").shape) == ("table", (1, 8, 8))


def test_columns_that_give_the_label_away_stop_training_with_a_setting_that_works():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(np.hstack([random.integers(0, 2, (90, 5)), np.eye(3, dtype=int)[np.arange(90) % 3]]))
    frame.to_csv("t.csv", index=False, header=False)
    words = ["data=csv", "data.path=t.csv", "data.label=-1", "trainer.max_epochs=1"]
    with pytest.raises(UserError, match="given away by column 5, 6") as refusal:
        sigmoidlab.train(words)
    assert sigmoidlab.train(words + shlex.split(str(refusal.value).splitlines()[1])).results["data"][
        "shape"
    ] == [5]


def test_the_printed_number_of_the_label_column_names_it():
    Path("t.csv").write_text("".join(f"{k / 7},{k / 3},{k / 9},{'ab'[k % 2]}\n" for k in range(40)))
    guessed = load_dataset(settings.Data("csv", path="t.csv"))
    assert "The label is column 3." in guessed.notes[1]
    assert load_dataset(settings.Data("csv", path="t.csv", label=3)).checksum == guessed.checksum


def test_predictions_carry_the_id_and_each_class(run, cli):
    new = passengers(9, 1, first=7).drop(columns="Survived").replace({"Port": {"S": "unheard of"}})
    new.to_csv("new.csv", index=False)
    answer = cli("predict", run.folder, "new.csv", "--probabilities")
    rows = list(csv.DictReader(io.StringIO(answer.stdout)))
    assert [row["PassengerId"] for row in rows] == new["PassengerId"].tolist()
    assert all(
        row[row["label"]] == row["confidence"] and float(row["0"]) + float(row["1"]) == pytest.approx(1)
        for row in rows
    )
    assert "'unheard of' in Port" in answer.stderr
    with pytest.warns(UserWarning, match="'unheard of' in Port"):
        sigmoidlab.load(run).predict(new)


@pytest.mark.filterwarnings("ignore:values that training never saw")
@given(seed=st.integers(0, 99), form=st.sampled_from(["frame", "dict", "file", "headerless"]))
def test_a_rows_prediction_never_depends_on_the_others(run, seed, form):
    model, frame = sigmoidlab.load(run), passengers(12, seed)
    frame.loc[0, "Age"], frame.loc[1, "Port"] = 1e6, "X"
    together, row = model.probabilities(frame), frame[seed % 12 :][:1]
    row.to_csv("row.csv", index=False, header=form == "file")
    alone = {"frame": row, "dict": row.iloc[0].to_dict()}.get(form, "row.csv")
    np.testing.assert_allclose(model.probabilities(alone)[0], together[seed % 12], atol=1e-6)


def test_exports_agree_with_predict_on_gaps_words_and_unix_times(run):
    model = sigmoidlab.load(run)
    export_onnx(model, Path("m.onnx"))
    session = onnxruntime.InferenceSession("m.onnx")
    exec(export_weights(model, Path("m.pt")), names := {})
    assert json.loads(session.get_modelmeta().custom_metadata_map["features"]) == names["features"]

    @given(seed=st.integers(0, 999))
    def agree(seed):
        x, expected = model.encode(frame := passengers(20, seed)), model.probabilities(frame)
        np.testing.assert_allclose(session.run(None, {"inputs": x})[0], expected, atol=1e-5)
        np.testing.assert_allclose(names["model"](torch.from_numpy(x)).detach(), expected, atol=1e-5)

    agree()


def test_a_standardised_array_is_refused():
    x = np.random.default_rng(0).normal([50, 900, 7], [3, 40, 2], (100, 3))
    model = sigmoidlab.load(
        fit(pd.DataFrame(x).add_prefix("x").assign(label=x[:, 0] > 50), "trainer.max_epochs=1")
    )
    with pytest.raises(UserError, match="scale that training never saw"):
        model.predict((x - x.mean(0)) / x.std(0))


def test_evaluate_counts_the_samples_that_it_was_trained_on(run, cli):
    assert "trained on 480 of these 600" in cli("evaluate", run.folder, run.folder.parent / "t.csv").stderr
    passengers(50, 9).to_csv("new.csv", index=False)
    assert "trained on" not in cli("evaluate", run.folder, "new.csv").stderr


def test_a_digit_table_with_its_labels_in_front_or_behind(train, cli):
    sample, run = mnist.load_sample(), train()
    pixels, labels = sample.samples[::500], sample.labels[::500, None]
    expected = [p.label for p in sigmoidlab.load(run).predict(pixels)]
    for parts in ((labels, pixels), (pixels, labels)):
        np.savetxt("ten.csv", np.hstack(parts), "%d", ",")
        assert cli("predict", run.folder, "ten.csv", "--output", "out.csv", "--overwrite").returncode == 0
        assert [row["label"] for row in table("out.csv")] == expected


def test_trainings_decimal_mark_and_spellings_hold_for_a_lone_row():
    rows = (
        f"{'2.900' if k % 2 else 873};{k % 7},5;{('250.10', 'V45', '401.90')[k % 3]};{'ab'[k % 2]}\n"
        for k in range(90)
    )
    Path("t.csv").write_text("w;x;code;label\n" + "".join(rows).replace("873;0,5", "874;0,5"))
    model = sigmoidlab.load(
        sigmoidlab.train("data=csv data.path=t.csv data.categorical=code trainer.max_epochs=1")
    )
    Path("row.csv").write_text("w;x;code\n2.900;1;V45\n")
    assert model.encode("row.csv")[0, :2].tolist() == [2900, 1]
    assert model.encode({"w": 1, "x": 1, "code": 250.1})[0, 2:].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("CustomerNo", np.arange(90) ** 3, "id"),
        ("subject", ["art", "maths", "music"] * 30, "category"),
        ("index", np.sin(np.arange(90)), "number"),
        ("lifetime_value", 5e7 + np.arange(90) % 45, "number"),
        ("created_at", 1.7e9 + np.arange(90) % 45, "time"),
        ("tags", ["1,2", "2,3", "4"] * 30, "category"),
    ],
)
def test_a_name_counts_only_where_the_values_agree(name, values, role):
    frame = pd.DataFrame({"x": np.cos(np.arange(90)), name: values, "label": np.arange(90) % 2})
    assert roles(read(frame)) == {"x": "number", name: role, "label": "label"}


def test_a_rising_column_in_a_sorted_file_and_a_rival_label_are_asked_about():
    frame = pd.DataFrame({"x": np.cos(np.arange(90)), "t": np.arange(90) / 2, "label": np.arange(90) > 40})
    with pytest.raises(UserError, match=r"data.ignore=\[t\].*data.features=\[t\]"):
        read(frame)
    with pytest.raises(UserError, match=r"data\.label=Sex\n  data\.label=Survived"):
        read(passengers(90)[["Age", "Survived", "Sex"]])


def test_a_heavy_tail_is_no_slip():
    amounts = np.random.default_rng(0).uniform(1, 100, 400) * np.where(np.arange(400) % 20, 1, 900)
    assert "range" not in read(pd.DataFrame({"amount": amounts, "label": amounts > 100})).schema["columns"][0]


def test_ignoring_a_feature_leaves_the_split_and_init_tells_of_rows_that_it_has_seen():
    frame = passengers(300).drop(columns=["Name", "Cabin"])
    assert np.array_equal(*(read(frame, label=-1, ignore=names).places for names in (None, ("Age", "Stamp"))))
    first = fit(frame, "data.label=-1 data.holdout=false trainer.max_epochs=1")
    notes = sigmoidlab.train(f"init={first.folder} data.holdout=true trainer.max_epochs=1").results["notes"]
    assert "trained on 60 of the validation and test samples" in notes[-1]
