# Each target first sets up what it needs, in .venv. Choose the interpreter with `make PYTHON=python3.13 ...`.

PYTHON ?= python3
PEERS_PYTHON ?= $(PYTHON)
BIN := .venv/bin
# The kernels are compiled in pip's own environment, and are of use only if it has the same numba.
PIP := PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt \
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
WEB := services/viz/web
PAGE := services/viz/dgsim_viz/static/index.html
KERNELS := .venv/.compiled

.PHONY: install demo cluster test lint bench compare servers node chromium

install: .venv/.installed $(KERNELS) $(PAGE)

# More flags for `dgsim run` go in FLAGS: make demo FLAGS=--no-browser
demo: install
	$(BIN)/dgsim run red-blue --out demo.dgsim --force --watch --pace 5 $(FLAGS)

# More flags for `docker compose up` go in FLAGS: make cluster FLAGS="--scale worker=8"
cluster: install
	@docker compose version >/dev/null \
		|| { echo "This needs Docker with Compose 2 or later. \`dgsim up\` runs a cluster without it." >&2; exit 1; }
	scripts/generate-secrets
	docker compose up --build --wait $(FLAGS)
	@echo "The cluster is ready. Try: $(BIN)/dgsim run red-blue --cluster --watch"

# Three of the processes spend their first minutes waiting for clusters, so a fourth keeps the cores busy.
# The tests start hundreds of processes, and each would otherwise compile the sources to bytecode again.
test: .venv/.installed-dev $(KERNELS) $(PAGE) servers chromium
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 4 --dist loadgroup --no-loadscope-reorder

lint: .venv/.installed-dev $(WEB)/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm --prefix $(WEB) run --silent lint

# Rows and flags go in FLAGS: make bench FLAGS="events towns --repeats 3"
bench: .venv/.installed $(KERNELS) .peers/.installed servers
	$(BIN)/python benchmarks/speed.py $(FLAGS)

# Models and flags go in FLAGS: make compare FLAGS="flocking --seed 3 --intervals 20"
compare: .venv/.installed $(KERNELS)
	$(BIN)/python scripts/compare_release.py $(FLAGS)

.peers/.installed: benchmarks/peers/requirements.txt
	@$(PEERS_PYTHON) -c 'import sys; sys.version_info >= (3, 12) or sys.exit("Mesa needs Python 3.12 or later: make bench PEERS_PYTHON=...")'
	$(PEERS_PYTHON) -m venv .peers
	.peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

servers:
	@command -v redis-server >/dev/null || scripts/install-package redis-server redis
	@command -v rabbitmq-server >/dev/null || test -x /usr/lib/rabbitmq/bin/rabbitmq-server \
		|| scripts/install-package rabbitmq-server rabbitmq

chromium:
	@command -v chromium >/dev/null || scripts/install-package chromium chromium

node:
	@command -v npm >/dev/null || scripts/install-package npm node
	@node -e 'process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)' \
		|| { echo "Building the viewer needs Node 18 or later, and this is $$(node --version)." >&2; exit 1; }

# pip is the last thing that venv makes, so a half-made .venv does not pass for a whole one.
$(BIN)/pip:
	@command -v $(PYTHON) >/dev/null || scripts/install-package python3 python
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dgsim needs Python 3.11 or later: make PYTHON=...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null \
		|| scripts/install-package "$$($(PYTHON) -c 'import sys; print("python3.%d-venv" % sys.version_info[1])')" python
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip node
	$(PIP) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip node
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/.installed

# Installing the package compiles its kernels. This follows later edits, and compiles only what they can have changed.
$(KERNELS): .venv/.installed $(shell find shared services/stdb services/worker -name '*.py')
	$(BIN)/python -m dgsim_worker.precompile
	@touch $@

# Installing the package builds the page, and leaves out its linters. These rules add them, and follow later edits.
$(WEB)/node_modules/.installed: $(WEB)/package-lock.json | node
	npm --prefix $(WEB) ci
	@touch $@

$(PAGE): $(WEB)/build.mjs $(WEB)/package-lock.json $(shell find $(WEB)/src -type f)
	@$(MAKE) --silent $(WEB)/node_modules/.installed
	npm --prefix $(WEB) run --silent build
