import re
import runpy
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from helpers import ROOT

import sigmoidlab

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_at_a_small_size(line):
    """The digit sample stands in for each dataset that needs a download."""
    program, name, *words = shlex.split(line)
    if name == "train.py":
        sigmoidlab.train(
            [*words, *([] if "data=csv" in words else ["data=mnist_5k"]), "trainer.max_epochs=1"]
        )
    elif program == "python":
        runpy.run_path(name)
    else:
        import_module(f"sigmoidlab.cli.{name}").main(words)


def test_the_textbooks_commands_run_and_print_what_it_shows(capsys):
    shutil.copytree(ROOT / "examples", "examples")
    steps = re.findall(
        r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", (ROOT / "docs/textbook.md").read_text(), re.DOTALL
    )
    assert len(steps) == 9
    for commands, shown in steps:
        for line in commands.splitlines():
            run_at_a_small_size(line)
        assert capsys.readouterr().out == shown or not shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_the_files_and_lines_that_they_name(page):
    for text, target, line in re.findall(
        r"\[([^]]+)\]\((?!http)([^)#]+)(?:#L(\d+)[-L\d]*|#[\w-]+)?\)", page.read_text()
    ):
        assert (path := Path(page.parent, target)).exists(), target
        if line:
            assert path.read_text().splitlines()[int(line) - 1].strip().startswith(text.strip("`")), (
                text,
                line,
            )
