import argparse

from benchmarks import accuracy, handwriting, inputs, shapes, single, sweeps, tables, unsupervised

SUITES = {
    "epoch": single.epoch,
    "plain": single.plain,
    "busy": single.busy,
    "command": single.command,
    "sweep": sweeps.sweep,
    "release": sweeps.release_sweeps,
    "accurate": single.accurate,
    "scaling": sweeps.scaling,
    "search": sweeps.search,
    "inputs": inputs.inputs,
    "accuracy": accuracy.accuracy,
    "tables": tables.tables,
    "reading": tables.reading,
    "shapes": shapes.shapes,
    "commands": inputs.commands,
    "ica": unsupervised.ica,
    "lle": unsupervised.lle,
    "handwriting": handwriting.handwriting,
    "gpu": sweeps.gpu,
}

parser = argparse.ArgumentParser(
    "python -m benchmarks", description="Prints Markdown tables. Run nothing else."
)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; all but gpu by default")
parser.add_argument("--rounds", type=int, default=3)
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no suite is called {unknown.pop()}")
for name in arguments.suites or [name for name in SUITES if name != "gpu"]:
    SUITES[name](arguments.rounds)
