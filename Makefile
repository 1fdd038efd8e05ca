# Each target installs what it needs into .venv, at the versions in constraints.txt.
# ARGS goes to the program, as in `make run ARGS="--port 9000"` or `make test ARGS=tests/core`.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PACKAGES := $(patsubst %/py.typed,%,$(wildcard */py.typed))
BENCHMARKS := accuracy faults papers speed

.PHONY: run test lint format pins $(BENCHMARKS)
.NOTPARALLEL:

run: $(VENV)/.project
	$(BIN)/livesysid serve $(ARGS)

test: $(VENV)/.group-test
	$(BIN)/python -m pytest $(ARGS)

# mypy takes a module's name from its path, so it reads the folders through links under src/livesysid.
lint: $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	@mkdir -p $(VENV)/src/livesysid
	@ln -sf $(addprefix ../../../,$(PACKAGES)) $(VENV)/src/livesysid
	$(BIN)/mypy

format: $(VENV)/.group-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BENCHMARKS): $(VENV)/.group-benchmarks
	$(BIN)/python -m benchmarks.$@ $(ARGS)

# Pins what pyproject.toml asks for, on every platform and Python. Present pins stay unless ARGS=--upgrade.
pins: $(VENV)/.pip
	@$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --system-certs --universal --python-version 3.11 --no-annotate \
		--group packaging --group test --group lint --group benchmarks \
		--custom-compile-command "make pins" --output-file constraints.txt $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.pip: constraints.txt | $(BIN)/pip
	$(INSTALL) pip
	@touch $@

$(VENV)/.project: pyproject.toml $(VENV)/.pip
	PYTHONWARNINGS="ignore:Editable installation" $(INSTALL) --build-constraint constraints.txt --editable .
	@touch $@

$(VENV)/.group-%: $(VENV)/.project
	$(INSTALL) --group $*
	@touch $@
