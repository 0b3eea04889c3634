PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
DATA ?= ../shared
APP_EXTRAS := parquet,plot
CHECK_VERSION := import sys; sys.version_info >= (3, 11) or sys.exit(\
'spa-tui needs Python 3.11 or newer, and this is %d.%d. ' % sys.version_info[:2]\
+ 'Name another one, as in: make run PYTHON=python3.12')

.PHONY: run test lint wheel-check windows-check bench

run: .venv/.app
	$(BIN)/spa-tui $(ARGS)

test: .venv/.dev
	$(BIN)/python -m compileall -q spa_core tui
	$(BIN)/python -m tests.programs
	$(BIN)/pytest -q -rfEs -n auto --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check: .venv/.dev
	$(BIN)/python scripts/check_wheel.py $(ARGS)

windows-check: .venv/.dev
	$(BIN)/python scripts/check_windows.py $(ARGS)

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(DATA) $(ARGS)

# A .venv is made anew if its Python will not do, or if its first install failed.
define install
@if [ -e .venv/.unfinished ] || ! $(BIN)/python -c "$(CHECK_VERSION); import pip" 2>/dev/null; \
then $(PYTHON) -c "$(CHECK_VERSION)" && $(PYTHON) -m venv --clear .venv && touch .venv/.unfinished; fi
$(BIN)/python -m pip install --quiet --editable ".[$1]"
$(BIN)/python -m compileall -q spa_core tui
@rm -f .venv/.unfinished
endef

.venv/.app: Makefile pyproject.toml
	$(call install,$(APP_EXTRAS))
	touch $@

.venv/.dev: pyproject.toml
	$(call install,dev)
	touch $@ .venv/.app
