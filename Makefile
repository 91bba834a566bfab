# `make demo` and `make test` need only Python 3.11+ and a C/C++ compiler; the rest goes into .venv.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
NATIVE_FILES = $(shell find csrc cuda tests benchmarks -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')

.PHONY: demo test test-gpu build benchmark lint format clean
.PRECIOUS: $(VENV)/has-%

demo: build $(VENV)/has-demo
	$(BIN)/python -m pygpuprim demo $(FILE)

# The second run drives the GPU pipeline through a stand-in for the card.
test: build $(VENV)/has-test
	$(BIN)/python -m pytest -q
	$(BIN)/python -m pytest -q --fake-gpu

test-gpu: build $(VENV)/has-test
	$(BIN)/python -m pytest -q --require-gpu
	for tool in memcheck racecheck initcheck synccheck; do \
	    compute-sanitizer --tool $$tool --error-exitcode 1 \
	        $(BIN)/python -m pytest -q --require-gpu tests/test_every_kernel.py || exit; \
	done

build: $(VENV)/has-build
	@wheels=$$($(BIN)/python -m buildtools.toolkit) && if [ -n "$$wheels" ]; then $(BIN)/pip install -q $$wheels; fi
	$(BIN)/python setup.py -q build_ext --inplace

benchmark: build
	$(BIN)/python -m benchmarks

lint: $(VENV)/has-build $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE_FILES)
	$(BIN)/python -m buildtools.tidy $(BIN)/clang-tidy

format: $(VENV)/has-lint
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(NATIVE_FILES)

clean:
	rm -rf build pygpuprim/*.so

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Installs one of the dependency groups in pyproject.toml.
$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q 'pip>=25.1'
	$(BIN)/pip install -q --group $*
	@touch $@
