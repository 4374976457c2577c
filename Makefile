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
	$(BIN)/kgtool synonyms --kg example --top 4 --format table
	$(BIN)/kgtool link-predict --kg example --save demo/model --format table
	$(BIN)/kgtool link-predict --model demo/model --subject "Ada Alder" --relation visits \
		--time 2024-03-04 --top 3 --format table

# The SSSOM validator brings some hundred packages, so it has a venv of its own.
.venv/bin/sssom: | .venv/installed
	$(PYTHON) -m venv .venv/sssom
	.venv/sssom/bin/pip install --quiet 'sssom==0.4.21'
	ln -sf ../sssom/bin/sssom $@

test: .venv/installed .venv/bin/sssom
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

clean:
	rm -rf .venv demo *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
