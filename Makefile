PYTHON ?= python3
BIN := .venv/bin
PINS := workflow/envs/constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet --constraint $(PINS)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run setup test test-cluster test-gpu soak lint format bench

run: setup
	$(BIN)/snakemake --cores all results/PPO_000/done

setup: .venv/installed

# Compiling the package and its simulator here spares every first run the wait.
.venv/installed: pyproject.toml $(PINS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"paddock needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m paddock.driving.warm_up
	touch $@

.venv/with-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	$(if $(filter carla,$*),$(BIN)/python -m paddock.driving.warm_up carla)
	touch $@

TESTED := $(addprefix .venv/with-,box2d carla mpich pygame teams wandb)
TWO_AT_A_TIME := --numprocesses 2 --dist loadgroup

test: $(TESTED)
	$(BIN)/pytest $(TWO_AT_A_TIME)

# A private SLURM and Podman, which need root. .ci/run lists Debian's packages.
test-cluster: .venv/with-carla .venv/with-mpich
	$(BIN)/pytest -m "cluster and not soak"

test-gpu: .venv/with-box2d .venv/with-mpich
	$(BIN)/pytest -m gpu

soak: $(TESTED) .venv/with-mujoco
	$(BIN)/pytest $(TWO_AT_A_TIME) -m soak

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile workflow/rules

# NumPy gets one thread, as in a job. Idle ones would spin on the simulators' cores.
bench: .venv/with-bench
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/run.py $(ONLY)
