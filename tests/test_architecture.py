import ast

import pytest
from helpers import ROOT

SOURCE = ROOT / "src" / "sigmoidlab"
# Each part imports only from the lines below its own.
LAYERS = [
    {"cli"},
    {"api"},
    {"launch"},
    {"composer"},
    {"config", "unsupervised"},
    {"report"},
    {"sweep", "inference"},
    {"training"},
    {"data"},
    {"nets"},
    {"runs", "targets", "watcher"},
    {"settings"},
    {"rules"},
    {"errors"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
ONLY_IN = {
    "lightning": {"training", "sweep"},
    "omegaconf": {"cli", "api", "launch", "composer", "config"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", DEPTH)
def test_imports_run_one_way(part):
    for path in [*SOURCE.glob(f"{part}.py"), *SOURCE.glob(f"{part}/*.py")]:
        for package, inner, *_ in (f"{name}.".split(".") for name in imports(path)):
            assert package != "sigmoidlab" or inner == part or DEPTH[inner] > DEPTH[part], (path.name, inner)
            assert part in ONLY_IN.get(package, {part}), (path.name, package)


def test_every_part_has_its_layer():
    parts = {path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in SOURCE.rglob("*.py")}
    assert parts - {"__init__"} == DEPTH.keys()
