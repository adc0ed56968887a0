PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: build test lint docs bench

# Compiles the example platform, profiles/, into golden/.
build: $(READY)
	$(BIN)/kubeply build --strict

test: $(READY)
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Builds the manual as a site in build/manual/site/, and fails on a broken link.
docs: $(READY)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[docs]'
	$(BIN)/python scripts/build_site.py

bench: $(READY)
	$(BIN)/python -m compileall -q compiler
	$(BIN)/python benchmarks/run.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q compiler
	touch $@
