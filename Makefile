# Needs only Python 3.11 or later and make. uv, which installs from the lock file, goes in .tools/.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

# Without cached bytecode, each start of the command takes seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench clean

demo: .venv/.installed
	$(BIN)/recrawl demo

test: .venv/.installed-for-development
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/.installed-for-development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(UV)
	$(UV) sync --quiet --frozen --inexact --python $(PYTHON) --group bench
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv .tools

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet 'uv>=0.13,<0.14'

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --inexact --python $(PYTHON) --no-dev
	touch $@

.venv/.installed-for-development: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --inexact --python $(PYTHON)
	touch $@
