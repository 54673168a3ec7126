PYTHON ?= python3
BIN := .venv/bin
LINKS := powerctl/controllers powerctl/dashboard powerctl/models powerctl/traces
READY := .venv/.ready

.PHONY: run dashboard test lint format docs validation bench setup

run: setup
	$(BIN)/powerctl run $(ARGS)

dashboard: setup
	$(BIN)/powerctl dashboard $(ARGS)

test: setup
	$(BIN)/pytest -n 2 --dist loadfile $(if $(SLOW),,-m "not slow") $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: setup
	$(BIN)/python -m powerctl.scenario.reference > docs/scenario-keys.md
	$(BIN)/python -m powerctl.hil.reference docs/mqtt.md

validation: setup
	$(BIN)/python -m tests.validation

bench: setup
	$(BIN)/python benchmarks/speed.py
	NUMBA_NUM_THREADS=1 $(BIN)/python benchmarks/speed.py gigawatt
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/fork.py

setup: $(READY) | $(LINKS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(READY): pyproject.toml uv.lock | $(BIN)/uv
	$(BIN)/uv sync --quiet --frozen --all-extras --inexact --python $(BIN)/python
	touch $@

# mypy, editors and import-linter do not follow the package-dir mapping in pyproject.toml.
$(LINKS):
	ln -s ../$(@F) $@
