PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slurm kill gpu lint benchmark figures notebook

demo: .venv/installed
	$(BIN)/python train.py data=mnist_5k experiment=accurate

# The tests share the cores, so OpenMP's threads must sleep while they wait.
test: .venv/installed
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

test-slurm: .venv/installed
	scripts/slurm run $(BIN)/pytest -m slurm

kill: .venv/installed
	$(BIN)/python scripts/kill.py

# On a machine with a GPU.
gpu: .venv/installed
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks gpu

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/installed
	$(BIN)/pip install --quiet --editable '.[peers]'
	$(BIN)/python -m benchmarks $(ARGS)

# Its runs are kept in outputs/figures. Delete that folder to train them again.
figures: .venv/installed
	$(BIN)/python examples/figures.py

notebook: .venv/installed
	$(BIN)/jupyter execute --timeout=120 examples/tour.ipynb

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@
