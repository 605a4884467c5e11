PYTHON ?= python3
BIN := .venv/bin

.PHONY: accuracy timing test lint regress coefficients

accuracy timing: .venv/installed
	$(BIN)/bench $@

# An idle thread that spins would take the other worker's core.
test: .venv/installed-dev
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

regress: .venv/installed-dev
	$(BIN)/bench regress --base "$$(cat .ci/baseline)" $(REGRESS)

coefficients: .venv/installed-dev
	$(BIN)/python -m bench.commands.fit_coefficients > .venv/coefficients.py
	mv .venv/coefficients.py pricing/kernels/coefficients.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
