# Needs only Python 3.11 or later and make. uv, which installs from the lock file, goes in .tools/.
PYTHON ?= python3
NEWEST_PYTHON ?= 3.14
UV := .tools/bin/uv
BIN := .venv/bin

# Without cached bytecode, each start of the command takes seconds.
unexport PYTHONDONTWRITEBYTECODE

# Many tests crawl in real time, and a busy machine can starve one. So what fails beside other tests
# is listed, and must then pass alone.
tests_in = $(1)/bin/pytest --cache-clear -n auto --dist worksteal \
	|| { [ $$? = 1 ] && $(1)/bin/pytest --last-failed --last-failed-no-failures none; }

.PHONY: demo test test-oldest test-newest lint bench clean

demo: .venv/.installed
	$(BIN)/recrawl demo

test: .venv/.installed-for-development
	$(call tests_in,.venv)

# The lowest version of each dependency that pyproject.toml allows. The test tools are current.
test-oldest: $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .venv-oldest
	$(UV) pip compile --quiet --python .venv-oldest --resolution lowest-direct --only-binary :all: \
		--all-extras pyproject.toml > .venv-oldest/lowest.txt
	$(UV) pip install --quiet --python .venv-oldest -c .venv-oldest/lowest.txt --group dev -e .
	$(call tests_in,.venv-oldest)

# The newest Python for which every dependency has a wheel. uv fetches it if it is missing.
test-newest: $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-newest $(UV) sync --quiet --frozen --python $(NEWEST_PYTHON)
	$(call tests_in,.venv-newest)

lint: .venv/.installed-for-development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(UV)
	$(UV) sync --quiet --frozen --inexact --python $(PYTHON) --group bench
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv .venv-oldest .venv-newest .tools

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet 'uv>=0.13,<0.14'

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --inexact --python $(PYTHON) --no-dev
	touch $@

.venv/.installed-for-development: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --inexact --python $(PYTHON)
	touch $@
