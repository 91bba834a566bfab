# `make demo` and `make test` need only Python 3.11+ and a C/C++ compiler; the rest goes into .venv.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist worksteal
COMMA := ,
# A build in place runs only here, so with no GPU one architecture is enough.
export PYGPUPRIM_CUDA_ARCHS ?= native
# Machine code runs on later GPUs of its generation too, and the last also gets PTX.
WHEEL_ARCHS ?= 75 80 90 100 120
NATIVE_FILES = $(shell find csrc cuda tests benchmarks buildtools -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')

.PHONY: demo test test-sanitized test-waits test-kernels test-gpu test-wheel toolkit build wheel benchmark docs lint format clean
.PRECIOUS: $(VENV)/has-%

demo: build $(VENV)/has-demo
	$(BIN)/python -m pygpuprim demo $(FILE)

# The later runs drive the GPU pipeline through a stand-in for the GPU.
test: build $(VENV)/has-test
	$(PYTEST)
	$(PYTEST) --fake-gpu
	$(PYTEST) --fake-gpu --shuffle 1 $(SHUFFLED)
	PYGPUPRIM_HIDE=all $(PYTEST) --fake-gpu -m 'not own_process' $(WITH_FALLBACKS)

SHUFFLED := tests/runtime/test_pipeline.py tests/runtime/test_failures.py tests/ops/test_copy_if.py tests/ops/test_stats.py \
	tests/ops/test_matmul.py tests/ops/test_cumsum.py::test_any_layout tests/ops/test_aggregates.py \
	tests/ops/test_aggregate.py::test_the_table_grows tests/ops/test_aggregate.py::test_whole_exponent_range
WITH_FALLBACKS := $(addprefix tests/runtime/test_,block_cache.py memory.py streams.py pipeline.py) \
	tests/interop/test_foreign_streams.py tests/interop/test_capture.py
# ThreadSanitizer is slow on large arrays, and learns more from many small chunks.
THREADED := tests/runtime/test_pipeline.py tests/runtime/test_failures.py tests/runtime/test_streams.py \
	tests/ops/test_copy_if.py::test_predicate_on_any_layout tests/ops/test_stats.py::test_variance_repeats \
	tests/ops/test_cumsum.py::test_special_values tests/ops/test_histogram.py::test_threads_merge_their_counts \
	tests/ops/test_aggregates.py::test_a_column_is_read_once_and_again_only_for_who_asks \
	tests/ops/test_aggregate.py::test_threads_share_partitions tests/ops/test_aggregate.py::test_whole_exponent_range
SANITIZED := $(PYTEST) --fake-gpu --cpu-too --capture=sys -p no:cacheprovider --hypothesis-profile brief

# $(call sanitize,checks,runtime,options): builds the core and the fake device with those checks, and
# runs pytest on them. Python itself is not built so, hence the preloading; nor is OpenBLAS, whose
# threads would look like races.
sanitize = CFLAGS='-g -O1 -fsanitize=$(1) -fno-sanitize-recover=all' LDFLAGS=-fsanitize=$(1) \
	    PYTHONPATH=tests/support $(BIN)/python -c 'import fake_device; fake_device.build("$(2)")' && \
	PYGPUPRIM_FAKE_EXTENSION=$(CURDIR)/build/$(2)/_core.abi3.so OPENBLAS_NUM_THREADS=1 \
	    LD_PRELOAD="$$($(CC) -print-file-name=lib$(2).so) $$($(CXX) -print-file-name=libstdc++.so)" $(3)

test-sanitized: $(VENV)/has-build $(VENV)/has-test
	$(call sanitize,address$(COMMA)undefined,asan,ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1) \
	    $(SANITIZED) -m 'not own_process'
	$(call sanitize,thread,tsan,TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1) \
	    $(SANITIZED) -m 'not own_process' $(THREADED) \
	    -k 'not raises_leaks or (streamed and (copy_if or stats or cumsum))'
	$(call sanitize,thread,tsan,TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1) \
	    PYGPUPRIM_HIDE=all $(SANITIZED) tests/runtime/test_streams.py \
	    tests/runtime/test_pipeline.py::test_many_threads_share_bounded_memory

test-waits: $(VENV)/has-build $(VENV)/has-test
	PYTHONPATH=. $(BIN)/python tests/support/mutate_waits.py

test-kernels: build $(VENV)/has-kernels
	$(BIN)/python -m buildtools.kernel_limits pygpuprim/_core.abi3.so

# $(call check_kernels,tool)
check_kernels = compute-sanitizer --tool $(1) --error-exitcode 1 \
	$(BIN)/python -m pytest -q --require-gpu tests/ops/test_every_kernel.py tests/labs/test_labs_kernels.py

# docs/building.md says why initcheck gets one thread.
test-gpu: build $(VENV)/has-test
	$(BIN)/python -m pytest -q --require-gpu
	PYGPUPRIM_HIDE=all $(BIN)/python -m pytest -q --require-gpu -m 'gpu or real_gpu'
	$(call check_kernels,memcheck)
	$(call check_kernels,racecheck)
	PYGPUPRIM_THREADS=1 $(call check_kernels,initcheck)
	$(call check_kernels,synccheck)
	PYTHONPATH=. $(BIN)/python tests/support/soak.py

test-wheel: wheel
	$(BIN)/python -m buildtools.check_wheel dist/*.whl

toolkit: $(VENV)/has-build
	@wheels=$$($(BIN)/python -m buildtools.toolkit) && if [ -n "$$wheels" ]; then $(BIN)/pip install -q $$wheels; fi

build: toolkit
	$(BIN)/python setup.py -q build_ext --inplace

wheel: export PYGPUPRIM_CUDA_ARCHS = $(WHEEL_ARCHS)
wheel: toolkit $(VENV)/has-wheel
	rm -rf dist build/wheel build/lib.*
	CXX='$(BIN)/python -m buildtools.old_glibc $(CXX)' \
	    $(BIN)/pip wheel -q --no-build-isolation --no-deps -w build/wheel .
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --strip -w dist build/wheel/*.whl

benchmark: build
	$(BIN)/python -m benchmarks

# From scratch, since Sphinx does not check again the links of a page that has not changed.
docs: build $(VENV)/has-docs
	rm -rf build/docs docs/generated
	$(BIN)/sphinx-build -q --fail-on-warning --conf-dir docs . build/docs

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
	rm -rf build dist docs/generated pygpuprim/*.so pygpuprim/labs/*.so

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Installs one of the dependency groups in pyproject.toml.
$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q 'pip>=25.1'
	$(BIN)/pip install -q --group $*
	@touch $@
