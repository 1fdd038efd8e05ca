# Each target installs what it needs into .venv, at the versions in constraints.txt.
# ARGS goes to the program, as in `make run ARGS="--port 9000"` or `make test ARGS=tests/core`.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PACKAGES := $(patsubst %/py.typed,%,$(wildcard */py.typed))
BENCHMARKS := accuracy faults health isolation papers speed
OLDEST := build/oldest
OLDEST_TESTS := tests/core/test_conformance.py tests/core/test_insight.py tests/core/test_snapshots.py \
	$(addprefix tests/service/test_,budget.py errors.py formats.py process.py retraining.py stream.py) \
	tests/client/test_client.py tests/client/test_tls.py tests/client/files tests/readings tests/cli/test_commands.py

.PHONY: run test oldest lint format pins $(BENCHMARKS)
.NOTPARALLEL:

run: $(VENV)/.project
	$(BIN)/livesysid serve $(ARGS)

test: $(VENV)/.group-test
	$(BIN)/python -m pytest $(ARGS)

# A short suite with each dependency at exactly its lower bound, in an environment of its own.
oldest: $(VENV)/.pip
	@$(INSTALL) uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/python -c 'import sys, tomllib; needs = tomllib.load(sys.stdin.buffer)["project"]["dependencies"]; \
		print("\n".join(needs).replace(">=", "=="))' < pyproject.toml > $(OLDEST)/bounds.txt
	$(BIN)/uv pip install --quiet --system-certs --python $(OLDEST) --constraint $(OLDEST)/bounds.txt --editable . \
		control hypothesis pandas pytest xlsxwriter
	NUMBA_CACHE_DIR=$(abspath $(OLDEST))/kernels $(OLDEST)/bin/python -m pytest $(OLDEST_TESTS) $(ARGS)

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
