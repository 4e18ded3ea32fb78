# Needs only Python 3.11+ and make. Each target sets up .venv by itself.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: drill test test-oldest lint sanity soak docs lab

drill: .venv/installed
	@$(BIN)/gpufleet drill

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=auto --dist=worksteal

test-oldest:
	$(PYTHON) -m venv --clear .cache/oldest
	sed -nE 's/^  "([a-z0-9-]+).*>=(.*)",$$/\1==\2/p' pyproject.toml >.cache/oldest/constraints.txt
	.cache/oldest/bin/pip install --quiet --constraint .cache/oldest/constraints.txt --editable '.[dev]'
	PATH="$(CURDIR)/.cache/oldest/bin:$$PATH" pytest --numprocesses=auto --dist=worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/ansible-lint --offline

sanity: .venv/installed-dev
	tests/sanity/run

soak: .venv/installed-dev
	GPUFLEET_SOAK=100 $(BIN)/pytest --capture=no tests/soak/test_soak.py

docs: .venv/installed
	$(BIN)/python docs/generate.py

lab:
	tests/lab/install

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv, once."
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv with the test tools, once."
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch .venv/installed $@
