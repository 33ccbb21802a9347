import re
from pathlib import Path

from helpers import SMALL, curve, events, table
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

import sigmoidlab


def test_list_and_report_pass_over_stray_folders(cli):
    run = sigmoidlab.train([*SMALL, "name=first try", "seed=0", "hydra.run.dir=outputs/a"])
    sigmoidlab.train(["-m", *SMALL, "optimizer.lr=0.01,0.03", "hydra.sweep.dir=outputs/more/b"])
    for stray in ("outputs/notes", "outputs/other/.hydra"):
        Path(stray).mkdir(parents=True)
    Path("outputs/other/.hydra/config.yaml").write_text("db: mysql")
    Path("outputs/plot.png").touch()

    rows = [re.split(" {2,}", line.strip()) for line in cli("list").stdout.splitlines()[3:-1]]
    score = f"{run.results['val']['accuracy']:.2%} accuracy"
    assert rows[0] == ["a", "first try", " ".join(SMALL), "finished", score]
    assert rows[1][:3] == ["more/b", f"{' '.join(SMALL)} optimizer.lr=0.01,0.03", "2 trials, finished"]
    assert len(rows) == 2 and cli("list", "outputs/more/b").stdout.count("finished") == 2
    assert cli("report", *Path("outputs").iterdir()).stdout.count("Passed over") == 4

    run.results_file.write_text("{")
    assert "damaged" in cli("list").stdout
    assert "not a folder" in cli("list", "nowhere").stderr


def test_tensorboard_opens_on_the_curves_and_names_trials_by_what_varied(sweep):
    swept = sweep("optimizer.lr=0.01,0.03", "name=../x")
    assert sorted(EventMultiplexer().AddRunsFromDirectory(str(swept.folder)).Runs()) == [
        "0/(_x lr=0.01)",
        "1/(_x lr=0.03)",
    ]
    first = swept.runs[0].folder
    tags = sorted(events(first).Tags()["scalars"])[:4]
    assert tags == [f"_curves/{name}_{part}" for name in ("accuracy", "loss") for part in ("train", "val")]
    assert curve(first, tags[3]) == curve(first, "val/loss")
    assert len(curve(first, tags[0])) == len(table(first / "metrics.csv"))


def test_tensorboard_calls_a_run_by_its_name(train):
    folder = train("name=first", "engine=plain", "model.hidden=8").folder
    assert list(EventMultiplexer().AddRunsFromDirectory(str(folder)).Runs()) == ["(first)"]
    assert len(curve(folder, "_curves/loss_val")) == 2
