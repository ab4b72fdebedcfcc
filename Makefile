PYTHON ?= python3
PORT ?= 9092
COMPOSE ?= docker compose
KUSTOMIZE ?= kubectl kustomize
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test chaos lint check-deploy broker bench pins

demo: .venv/runtime-installed
	@$(BIN)/prequent demo $(ARGS)

test: .venv/dev-installed
	@$(BIN)/python -m deploy.local_kafka --fetch-only
	@$(BIN)/python -m tests.worker.monitor.browser
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile $(ARGS)

chaos: .venv/dev-installed
	PREQUENT_CHAOS_FAULTS=200 $(BIN)/python -m pytest tests/chaos --capture=no $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check-deploy:
	$(COMPOSE) --file deploy/compose.yaml config --quiet
	$(KUSTOMIZE) deploy/kubernetes/base >/dev/null
	$(KUSTOMIZE) deploy/kubernetes/autoscaling >/dev/null
	promtool check config --lint-fatal deploy/compose/prometheus.yaml
	promtool test rules deploy/prometheus/alerts.test.yaml

broker: .venv/runtime-installed
	@$(BIN)/python -m deploy.local_kafka --port $(PORT)

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks.throughput $(ARGS)

pins: .venv/dev-installed
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade \
		--no-annotate --no-header --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/runtime-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/runtime-installed
