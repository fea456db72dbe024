# Each target installs what it needs into .venv, and makes .venv if it is missing.
PYTHON ?= python3
BIN := .venv/bin
# For the benchmarks: which ones, on which commits, and further flags for asv or the races.
ONLY ?=
COMMITS ?= HEAD^!
BASE ?= HEAD~1
FLAGS ?=
ASV_FLAGS = --show-stderr $(foreach pattern,$(ONLY),--bench '$(pattern)') $(FLAGS)

.PHONY: demo test test-generic test-installed lint asv-machine asv-run asv-continuous asv-publish race bench-quick
.PRECIOUS: .venv/.installed-%

demo: .venv/.installed
	mkdir -p build/demo
	$(BIN)/python -m data_gen build/demo/train.tsv --size 50MB
	$(BIN)/python -m data_gen build/demo/test.tsv --rows 5000 --test
	$(BIN)/fastlearn train build/demo/train.tsv -o build/demo/model.fl
	$(BIN)/fastlearn evaluate build/demo/model.fl build/demo/test.tsv
	sed -n 2,6p build/demo/test.tsv | cut -f 2 | $(BIN)/fastlearn predict build/demo/model.fl

# Three workers keep two cores busy while a test waits for a process.
test: .venv/.installed-test
	$(BIN)/python -m pytest -n 3 --doctest-modules tests fastlearn data_gen

# The kernels as compiled for the plainest processor of this architecture: on x86-64, one without AVX.
test-generic: .venv/.installed-test
	NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR="$(CURDIR)/build/generic-kernels" $(BIN)/python -m pytest -m kernels

test-installed: .venv/.installed-ci
	.ci/installed

lint: .venv/.installed-lint .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

asv-machine: $(BIN)/asv
	$(BIN)/asv machine --yes >/dev/null

asv-run: asv-machine
	$(BIN)/asv run $(ASV_FLAGS) '$(COMMITS)'

asv-continuous: asv-machine
	$(BIN)/asv continuous $(ASV_FLAGS) '$(BASE)' HEAD

asv-publish: $(BIN)/asv
	$(BIN)/asv publish

race: .venv/.installed-bench
	$(BIN)/python -m asv_bench $(FLAGS) $(ONLY)

# Every benchmark and race once, on tiny inputs and the working tree. It records nothing.
bench-quick: export FASTLEARN_BENCH_QUICK = 1
bench-quick: .venv/.installed-bench asv-machine
	$(BIN)/asv run --python=same --quick --dry-run --show-stderr
	$(BIN)/python -m asv_bench $(ONLY)

$(BIN)/asv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check asv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
