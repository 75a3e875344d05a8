# Every target does its own set-up. Nothing here needs root.
PYTHON ?= python3
TOPOLOGY ?= topologies/pilot
BIN := .venv/bin

.DEFAULT_GOAL := help
.PHONY: help chaos test lint format bench mutants engine clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

chaos: engine ## Run the stock chaos suites (TOPOLOGY=topologies/pilot)
	$(BIN)/twin test "$(TOPOLOGY)"

test: lint ## Lint, check types, and run the project's tests and lessons
	$(BIN)/pytest $(PYTEST_ARGS)

lint: engine ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy twin chaos
	$(BIN)/lint-imports --no-logo

format: .venv/.installed ## Format the code
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format .

bench: engine ## Measure speed against the targets
	$(BIN)/python -m tests.benchmarks

mutants: engine ## Score the suites against a catalogue of one-line changes
	$(BIN)/python -m tests.mutants

# The check is by a hash of the source, because file times mislead after a checkout.
engine: .venv/.installed ## Compile the engine, if its source has changed
	@$(BIN)/python -W ignore -c 'import sys, twin.engine as e; sys.exit(not e.COMPILED)' \
		|| { echo "Compiling the engine..."; $(BIN)/python setup.py --quiet build_ext --inplace; }

clean: ## Remove the environment and everything built
	rm -rf .venv build *.egg-info twin/engine/*.so twin/engine/*.built

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	@echo "Setting up .venv and compiling the engine (about a minute, once)..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt setuptools mypy
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt --no-build-isolation -e '.[dev]'
	@touch $@
