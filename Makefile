PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
LOWEST := .venv/lowest

.PHONY: demo test test-lowest lint docs

demo: .venv/installed
	$(BIN)/symtime forecast examples/data/co2.csv --horizon 12 --plot forecast.png

test: .venv/installed
	$(BIN)/pytest -q

# On the oldest versions that pyproject.toml allows. TESTS picks tests.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest -q $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/mkdocs build --strict

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[dev]"
	touch $@

include integrations.mk
