PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

export CHORDAE_WORK ?= build/bench
PEERS := $(CHORDAE_WORK)/peers

.PHONY: demo test lint bench

demo: $(READY)
	$(BIN)/chordae demo -o demo-result --overwrite

test: $(READY)
	$(BIN)/pytest -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All of the speed benchmarks, or some: make bench PARTS="ct formats"
bench: $(READY) $(PEERS)/ready
	$(BIN)/python -m benchmarks $(PARTS)

$(PEERS)/ready: benchmarks/peers.txt benchmarks/cusps_peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
