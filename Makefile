PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test clean

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: .venv/installed
	$(BIN)/kgtool info --kg example --format table
	$(BIN)/kgtool mine-rules --kg example --top 10 --format table
	$(BIN)/kgtool synonyms --kg example --top 5 --format table
	$(BIN)/kgtool link-predict --kg example --save demo/model --format table
	$(BIN)/kgtool link-predict --model demo/model --subject "Ada Alder" --relation visits \
		--time 2024-03-04 --top 3 --format table

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

clean:
	rm -rf .venv demo *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
