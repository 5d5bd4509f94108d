PYTHON ?= python3
BIN := .venv/bin
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
# An installed package has its bytecode. Without it, each command that is tested or timed would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test lint bench docs lock

serve: .venv/installed
	$(BIN)/scorewell serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/installed
	$(BIN)/python docs/make_reference.py

lock:
	$(COMPILE) pyproject.toml --all-extras --group dev -o requirements-dev.lock
	$(COMPILE) pyproject.toml --extra boosting -c requirements-dev.lock -o requirements.lock
	$(COMPILE) pyproject.toml --extra boosting --extra cluster -c requirements-dev.lock -o requirements-cluster.lock
	$(COMPILE) --group bench -c requirements-dev.lock -o requirements-bench.lock

.venv/installed: requirements.lock pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --quiet -r requirements.lock
	$(BIN)/pip install --quiet --quiet --no-deps -e .
	touch $@

.venv/installed-%: requirements-%.lock .venv/installed
	$(BIN)/pip install --quiet --quiet -r $<
	touch $@
