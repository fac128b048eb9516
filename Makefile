PYTHON ?= python3
BIN := .venv/bin
export STUDY_DATA ?= ../shared/data

.PHONY: install demo test lint stack bench models lock

install: .venv/base

.venv/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0
	touch $@

.venv/base: .venv/uv pyproject.toml requirements/all.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint requirements/all.txt --editable .
	touch $@

.venv/all: .venv/base
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements/all.txt
	touch $@

lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest

lock: .venv/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.11 --no-header --no-annotate -o requirements/all.txt
