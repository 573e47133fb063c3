# Needs Python 3.11 or later. Every target sets up what it needs in .venv.
PYTHON ?= python3
JOBS ?= auto
BIN := .venv/bin

# The matrices are small: one thread a process is the fastest.
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1

.PHONY: demo weights test test-peers lint bench-setup constraints clean

## Watch reknit repair a simulated network. ARGS="--seconds 60" or ARGS=readings.csv are passed on.
demo: .venv/.demo
	@$(BIN)/reknit demo $(ARGS)

## A test that needs Mosquitto, Prometheus, Chromium or systemd is skipped, with that reason, where it is absent.
test: .venv/.dev
	$(BIN)/pytest --numprocesses $(JOBS) --maxprocesses 4 --dist loadfile $(ARGS)

## Against RabbitMQ 4 and NATS. Where they are not on the PATH, RABBITMQ and NATS name them.
test-peers: .venv/.dev
	$(BIN)/pytest tests/peers/test_peers.py $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

## Install the peers that the programs in bench/ compare against.
bench-setup: .venv/.bench

## Teach the filter again, and replace the shipped weights.
weights: .venv/.teach
	$(BIN)/python -m bench.teach

## Pin the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv/pins
	.venv/pins/bin/pip install --quiet --editable '.[dev,bench,teach]'
	.venv/pins/bin/pip freeze --exclude-editable > constraints.txt
	rm -r .venv/pins

clean:
	rm -rf .venv dist .*_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "reknit needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

# One stamp for each extra of pyproject.toml.
.venv/.demo .venv/.dev .venv/.bench .venv/.teach: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing reknit[$*] into .venv"
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$*]'
	@touch $@
