PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench bench-paths bench-scale bench-classes install

demo: install
	$(BIN)/zslbench run demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python -m benchmarks.speed.training
	$(BIN)/python -m benchmarks.speed.few_shot
	$(BIN)/python -m benchmarks.speed.extraction
	$(BIN)/python -m benchmarks.speed.gpfr
	$(BIN)/python -m benchmarks.speed.baselines
	$(BIN)/python -m benchmarks.speed.models
	$(BIN)/python -m benchmarks.speed.commands

bench-paths: install
	$(BIN)/python -m benchmarks.speed.paths
	$(BIN)/python -m benchmarks.speed.workflows

bench-scale: install
	$(BIN)/python -m benchmarks.speed.scale
	$(BIN)/python -m benchmarks.speed.feature_cache

bench-classes: install
	$(BIN)/python -m benchmarks.speed.classes

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --editable '.[dev]'
	touch $@
