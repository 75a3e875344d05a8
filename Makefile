# Every target does its own set-up. Only lab-up, lab-down, images and oracle need root, and they ask sudo for it.
PYTHON ?= python3
TOPOLOGY ?= topologies/pilot
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# -B, so that root leaves no files of its own in the checkout.
PASSED := PATH DOCKER_HOST TWIN_RUN_DIR TWIN_CACHE_DIR TWIN_DEBIAN_MIRROR TWIN_ACCELERATOR
ROOT_PYTHON = $(SUDO) env $(foreach v,$(PASSED),$(if $($v),"$v=$($v)")) $(BIN)/python -B
ROOT_TWIN = $(ROOT_PYTHON) -m chaos.cli
SOFTWARE = $(if $(SWITCHES),--switches "$(SWITCHES)") $(if $(HOSTS),--hosts "$(HOSTS)")
RUNNING = $(shell $(BIN)/twin status $(if $(LAB),--lab "$(LAB)") 2>/dev/null \
	| sed -n '1s/^Lab [^ ]* on \([a-z]*\),.*/\1/p')

.DEFAULT_GOAL := help
.PHONY: help chaos lab-up lab-test lab-down images mmdebstrap test test-install lint format docs bench mutants false-passes fast-forward fidelity oracle engine clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

chaos: engine ## Run the stock chaos suites (TOPOLOGY=topologies/pilot)
	$(BIN)/twin test "$(TOPOLOGY)" --report out/report.html --record out/recording.json

lab-up: mmdebstrap ## Bring up a live lab (TOPOLOGY=, BACKEND=, SWITCHES=, HOSTS=, LAB=)
	@$(ROOT_TWIN) up "$(TOPOLOGY)" $(if $(BACKEND),--backend "$(BACKEND)") $(SOFTWARE) $(if $(LAB),--name "$(LAB)")

lab-test: engine ## Run the stock chaos suites on the live lab
	$(BIN)/twin test "$(TOPOLOGY)" --backend "$(or $(BACKEND),$(RUNNING),netns)" $(SOFTWARE)

images: mmdebstrap ## Build the stand-in's Docker image (HOSTS=soft-roce: the guests' image)
	@$(ROOT_TWIN) images $(if $(HOSTS),--hosts "$(HOSTS)")

mmdebstrap: engine
	@if $(BIN)/twin doctor | grep -q 'missing  mmdebstrap' && command -v apt-get >/dev/null; then \
		echo "Installing mmdebstrap, which builds the lab image..."; \
		$(SUDO) sh -c 'apt-get update -qq && apt-get install -y -qq --no-install-recommends mmdebstrap debian-archive-keyring' >/dev/null; fi

lab-down: .venv/.installed ## Remove the live lab
	@$(ROOT_TWIN) down $(if $(LAB),--lab "$(LAB)")

test: lint ## Lint, check types, and run the project's tests and lessons
	$(BIN)/pytest $(PYTEST_ARGS)

test-install: engine ## Install from a wheel, from git and with no compiler, on Python 3.11 to 3.13
	$(BIN)/pytest tests/install $(PYTEST_ARGS)

lint: engine ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy twin chaos
	$(BIN)/lint-imports --no-logo

format: .venv/.installed ## Format the code
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format .

docs: .venv/.installed ## Rewrite the tables of rules and the Python reference in docs/
	$(BIN)/python -m tests.rule_tables
	$(BIN)/python -m tests.api_page

bench: engine ## Measure speed against the targets (ONLY="engine startup", HTSIM=path/to/htsim_roce)
	$(BIN)/python -m tests.benchmarks $(ONLY)

mutants: engine ## Score the suites against a catalogue of one-line changes (FIX=1: score twin fix)
	$(BIN)/python -m tests.mutants $(if $(FIX),--fix)

false-passes: engine ## Hunt for random mutants that pass the suites and lose RoCE (COUNT=200, SEED=0)
	$(BIN)/python -m tests.false_passes --count $(or $(COUNT),200) --seed $(or $(SEED),0)

fast-forward: engine ## Compare fast with exact on seeded scenarios (COUNT=300, SEED=0)
	$(BIN)/python -m tests.fast_forward --count $(or $(COUNT),300) --seed $(or $(SEED),0)

fidelity: engine ## Compare the model with published results
	$(BIN)/python -m tests.fidelity

oracle: mmdebstrap ## Compare derived routes with real FRR's on seeded fabrics (COUNT=200, SEED=0)
	@$(ROOT_PYTHON) -m tests.oracle --count $(or $(COUNT),200) --seed $(or $(SEED),0)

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
	@$(BIN)/python -m compileall -q twin chaos
	@touch $@
