PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SPHINX := $(BIN)/sphinx-build --quiet --fail-on-warning
# Little of what is installed is ever imported, so it is compiled when it is, and kept.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# Sphinx must write these pages among its sources.
GENERATED := docs/api docs/gallery

.PHONY: demo docs check-docs test test-oldest lint benchmarks clean

demo: $(VENV)/.runtime
	mkdir -p build
	$(BIN)/ratiokit weights datasets/health_volunteers.csv datasets/health_population.csv \
		--exclude doctor_visits --mean doctor_visits \
		--output build/weighted.csv --report build/report.html

docs: $(VENV)/.docs
	rm -rf build/docs $(GENERATED)
	$(SPHINX) docs build/docs
	@echo "Open build/docs/index.html"

# The manual without running the studies, which the tests do.
check-docs: $(VENV)/.docs
	rm -rf build/docs-check $(GENERATED)
	$(SPHINX) --builder dummy --define plot_gallery=0 docs build/docs-check

test: $(VENV)/.test
	$(MAKE) --jobs 2 --output-sync lint check-docs
	$(ONE_THREAD) $(BIN)/pytest -q -n auto --dist loadfile

# The tests on the oldest dependencies that pyproject.toml allows.
test-oldest: | $(BIN)/python
	mkdir -p build
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --extra dask pyproject.toml --output-file build/oldest.txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --quiet --python build/oldest --constraint build/oldest.txt --editable '.[dev]'
	$(ONE_THREAD) build/oldest/bin/pytest -q -n auto --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.benchmarks
	set -e; for script in benchmarks/[a-z]*.py; do $(BIN)/python $$script; done

clean:
	rm -rf $(VENV) build $(GENERATED)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

# Both at once, which resolves the dependencies only once.
$(VENV)/.test: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[dev,docs]'
	touch $(VENV)/.dev $(VENV)/.docs $@

$(VENV)/.dev $(VENV)/.docs $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
