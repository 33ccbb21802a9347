import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT, SIGMOIDLAB, command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def at_a_small_size(words):
    """The digit sample stands in for each dataset that needs a download."""
    if words[:2] == ["python", "train.py"]:
        data = [] if "data=csv" in words else ["data=mnist_5k"]
        return [*SIGMOIDLAB, "train", *words[2:], *data, "trainer.max_epochs=1"]
    return [sys.executable, *words[1:]] if words[0] == "python" else [*SIGMOIDLAB, *words[1:]]


def test_the_textbooks_commands_run_and_print_what_it_shows():
    shutil.copytree(ROOT / "examples", "examples")
    steps = re.findall(
        r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", (ROOT / "docs/textbook.md").read_text(), re.DOTALL
    )
    assert len(steps) == 9
    for commands, shown in steps:
        for line in commands.splitlines():
            answer = command(program=at_a_small_size(shlex.split(line)))
            assert answer.returncode == 0, (line, answer.stderr)
        assert not shown or answer.stdout == shown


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
