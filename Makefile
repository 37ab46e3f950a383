PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest

.PHONY: demo test test-lowest lint docs

demo: .venv/installed
	$(BIN)/symtime forecast examples/data/co2.csv --horizon 12 --plot forecast.png

test: .venv/installed
	$(BIN)/pytest -q

# On the oldest versions that pyproject.toml allows. TESTS picks tests, and TORCH=torch==2.13.0 takes that torch instead.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest -q $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/mkdocs build --strict

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --no-deps uv $(TORCH)
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[dev]"
	touch $@

include integrations.mk
