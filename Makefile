VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test benchmark docs

demo: $(VENV)/has-package
	$(BIN)/holevo-sdp bounds bloch_qubit --interest x,y

test: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q --numprocesses auto

benchmark: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

docs: $(VENV)/has-dev
	$(BIN)/python -m docs.build_api
	TQDM_DISABLE=1 $(BIN)/jupyter execute --inplace --timeout 300 notebooks/*.ipynb

$(BIN)/python:
	python3 -m venv $(VENV)

$(VENV)/has-package: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/has-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# The peer's own dependencies include Julia, which the functions that we time do not need.
$(VENV)/has-bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/pip install --quiet --no-deps quanestimation==0.3.0
	touch $@
