# Each target installs what it needs inside the clone (.venv and .tools). None needs root.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Most installed modules are never imported, and Python compiles the others on first use.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints/dev.txt
LOWEST := $(VENV)-lowest

# With micromamba, the integration tests get their own CmdStan, MySQL and Trino. Without it, those are skipped.
TOOLS := $(if $(shell command -v micromamba),$(CURDIR)/.tools)
CMDSTAN_PREFIX ?= $(TOOLS:%=%/cmdstan)
MYSQL_PREFIX ?= $(TOOLS:%=%/mysql)
TRINO_PREFIX ?= $(TOOLS:%=%/trino)
export SELBIAS_TEST_MYSQL_PREFIX := $(MYSQL_PREFIX)
export SELBIAS_TEST_TRINO_PREFIX := $(TRINO_PREFIX)

# Takes a prefix, a file that it holds once installed, and a package.
conda = test -z "$(1)" || test -e "$(1)/$(2)" || \
	micromamba create --yes --quiet --prefix "$(1)" --override-channels --channel conda-forge $(3)

# The tests' arrays are small, and on a busy machine idle threads slow them several times over.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

export GX_ANALYTICS_ENABLED := false
export DO_NOT_TRACK := 1
export DBT_SEND_ANONYMOUS_USAGE_STATS := false

.PHONY: demo test test-lowest lint test-integration benchmarks setup setup-lowest setup-integration programs

demo: $(VENV)/.core
	$(BIN)/selbias demo

test: setup
	$(ONE_THREAD) $(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

# Old libraries call what their newer dependencies deprecate. Other warnings stay errors.
test-lowest: setup-lowest
	$(ONE_THREAD) $(LOWEST)/bin/python -m pytest --numprocesses 2 --dist worksteal -W ignore::DeprecationWarning $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

test-integration: setup-integration
	$(ONE_THREAD) SELBIAS_TEST_CMDSTAN_PREFIX="$(CMDSTAN_PREFIX)" $(BIN)/python -m pytest tests/integration \
		--numprocesses 2 --dist loadfile $(ARGS)

benchmarks: setup-integration
	$(BIN)/python -m benchmarks $(ARGS)

setup: $(VENV)/.dev

setup-lowest: $(LOWEST)/.test

setup-integration: $(VENV)/.drivers programs

programs:
	$(call conda,$(CMDSTAN_PREFIX),bin/cmdstan,cmdstan)
	$(call conda,$(MYSQL_PREFIX),bin/mysqld,mysql-server=8.4)
	$(call conda,$(TRINO_PREFIX),opt/trino-server,trino-server=434)

# PyTorch goes first and alone, so that a build that is already installed, such as a CPU one, is kept.
$(VENV)/.core: pyproject.toml constraints/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: set PYTHON.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) torch==2.13.0
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.core
	$(INSTALL) --editable '.[dev]'
	@touch $@

$(VENV)/.drivers: $(VENV)/.dev
	$(INSTALL) --editable '.[mysql,postgres,spark,trino]'
	@touch $@

$(LOWEST)/.test: pyproject.toml constraints/lowest.txt
	test -x $(LOWEST)/bin/pip || $(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet --no-compile --constraint constraints/lowest.txt torch
	$(LOWEST)/bin/python -m pip install --quiet --no-compile --constraint constraints/lowest.txt --editable '.[test]'
	@touch $@
