PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/pip install -q --no-compile

.PHONY: demo test lint

demo: .venv/product
	mkdir -p build
	$(BIN)/chronoc mine examples/network.csv --sequence router -o build/mined.yaml
	$(BIN)/chronoc check build/mined.yaml
	$(BIN)/chronoc recognize build/mined.yaml examples/network.csv

test: .venv/test
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/test: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[test]'
	touch $@

.venv/lint: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[test,lint]'
	touch $@ .venv/test
