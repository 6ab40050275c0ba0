# Each target first sets up what it needs, in .venv. Choose the interpreter with `make PYTHON=python3.13 ...`.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint bench servers

demo: .venv/.installed
	$(BIN)/dgsim run red-blue --out demo.dgsim --force

test: .venv/.installed-dev servers
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed
	$(BIN)/python benchmarks/flocking.py

servers:
	@command -v redis-server >/dev/null || scripts/install-package redis-server redis
	@command -v rabbitmq-server >/dev/null || test -x /usr/lib/rabbitmq/bin/rabbitmq-server \
		|| scripts/install-package rabbitmq-server rabbitmq

# pip is the last thing that venv makes, so a half-made .venv does not pass for a whole one.
$(BIN)/pip:
	@command -v $(PYTHON) >/dev/null || scripts/install-package python3 python
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dgsim needs Python 3.11 or later: make PYTHON=...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null \
		|| scripts/install-package "$$($(PYTHON) -c 'import sys; print("python3.%d-venv" % sys.version_info[1])')" python
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/.installed
