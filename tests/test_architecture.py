import ast
import sys

from helpers import ROOT

SOURCE = ROOT / "src" / "sigmoidlab"
# Each part imports only from the lines below its own. The longest name that fits a module is its part.
LAYERS = [
    {"cli"},
    {"api"},
    {"config"},
    {"unsupervised", "draw"},
    {"report"},
    {"sweep", "inference"},
    {"stack"},
    {"training"},
    {"data"},
    {"runs", "models"},
    {"config.settings", "config.targets", "config.location"},
    {"config.keys"},
    {"errors"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
ONLY_IN = {"lightning": {"data", "training", "sweep"}, "omegaconf": {"api", "config"}}
FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts): path
    for path in SOURCE.rglob("*.py")
    if path != SOURCE / "__init__.py"
}


def part_of(module):
    return max((part for part in DEPTH if f"{module}.".startswith(f"{part}.")), key=len)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    for module, path in FILES.items():
        part = part_of(module)
        for package, _, inner in (name.partition(".") for name in imports(path)):
            assert part in ONLY_IN.get(package, {part}), (module, package)
            if package == "sigmoidlab" and (other := part_of(inner)) != part:
                assert DEPTH[other] > DEPTH[part] or (part, other) == ("config.targets", "config.settings"), (
                    module,
                    inner,
                )


def test_the_models_can_be_lifted_out():
    for path in SOURCE.glob("models/*.py"):
        for name in imports(path):
            assert (
                name.startswith(("torch", "sigmoidlab.models"))
                or name.split(".")[0] in sys.stdlib_module_names
            )


def test_no_library_is_patched_or_entered_by_a_private_module():
    for path in [*FILES.values(), *SOURCE.parent.glob("hydra_plugins/*.py")]:
        assert not [name for name in imports(path) if "._" in name or "mock" in name], path
