PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint tools

demo: .venv/installed
	$(BIN)/sluice demo

test: lint tools
	$(BIN)/pytest -q -n 4 --dist worksteal

quick: lint tools
	$(BIN)/pytest -q -n 2 --dist worksteal -m quick

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: .venv/installed-dev
	$(BIN)/python -m tests.tools.install

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m tests.tools.make_venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install -q -e '.[postgres]' -r requirements-dev.txt
	touch $@
