PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench proto options

demo: .venv/installed
	$(BIN)/elver demo

test: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: .venv/installed-test .venv/installed-lint .typing/elver
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.typing $(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

proto: .venv/installed-test
	$(BIN)/python -m elver.proto.generate

options: .venv/installed
	$(BIN)/python docs/write_options.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Elver needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ .venv/installed

# The folders install as elver.<folder>; this link shows them to mypy and import-linter so.
.typing/elver:
	mkdir -p .typing
	ln -s .. $@
