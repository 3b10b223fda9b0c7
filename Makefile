PYTHON ?= python3
BIN := .venv/bin

# Some tests of every layer, from the engine up.
QUICK := $(addprefix tests/, \
  $(patsubst %,engine/test_%.py,boosting data_rules evaluation folds scoring storage) \
  engine/explain/test_shapley.py proto \
  $(patsubst %,river/test_%.py,connectivity linking rules snapping) \
  $(patsubst %,gis/test_%.py,records simulation tables) species/test_darwin_core.py \
  $(patsubst %,registry/test_%.py,aliases jobs versions) \
  service/test_grpc.py service/test_promotion.py client estimators \
  report/test_commands.py report/test_curves.py workflows/test_scenarios.py test_options.py \
  $(patsubst %,cli/test_%.py,network score totals))

.PHONY: demo test quick lint bench proto options

demo: .venv/installed
	$(BIN)/elver demo

test: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

quick:
	$(MAKE) test ARGS="-k 'not postgresql' $(QUICK)"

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
