# Everything is built under build/. Each target sets up what it needs.

PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
BENCH ?= gemm dropin linear topology graph maxwell executor
BENCH_FLAGS ?=

BUILD := build/release
VENV := build/venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export MAKEFLAGS += --no-print-directory

C_FILES = $(shell git ls-files '*.c' '*.h' '*.cu' '*.cuh' '*.cpp')
# GNU make before 4.4 looks programs up before it applies the PATH above, unless a shell runs them.
RUN := env

.PHONY: all demo install test test-long bench lint format clean cmake package

all: cmake
	$(RUN) cmake -B $(BUILD) -DISOBIT_TESTS=ON $(CMAKE_FLAGS) --log-level=WARNING
	$(RUN) cmake --build $(BUILD) $(if $(TARGETS),--target $(TARGETS))

demo: TARGETS := isobit_command
demo: all
	@echo && $(BUILD)/bin/isobit info && echo && $(BUILD)/bin/isobit bench

install: all
	$(RUN) cmake --install $(BUILD) --prefix $(PREFIX)

test: all package
	$(RUN) ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(RUN) pytest

test-long: test
	$(BUILD)/bin/test_identity 1000
	$(BUILD)/bin/test_linear 1000
	$(BUILD)/bin/test_arrays 1000
	$(BUILD)/bin/test_wave_identity 1000
	$(BUILD)/bin/test_huge
	$(BUILD)/bin/test_map_errors 100900
	$(RUN) pytest -m "long or packaging"
	tests/matrix.sh --long

bench: EXTRAS := bench
bench: all package
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE sh -c \
	    'for name in $(BENCH); do python bench/$$name.py $(BENCH_FLAGS) || exit; done'

lint: EXTRAS := test,lint
lint: all package
	@clang-format --dry-run --Werror $(C_FILES)
	$(RUN) ruff format --check
	$(RUN) ruff check
	$(RUN) mypy
	$(RUN) python tools/tidy.py $(BUILD) build/wheel

format: EXTRAS := test,lint
format: package
	@clang-format -i $(C_FILES)
	$(RUN) ruff format

clean:
	rm -rf build

# The system's CMake if it is new enough, else one from PyPI.
cmake:
	@cmake -P cmake/minimum.cmake 2>/dev/null || { $(MAKE) $(VENV)/bin/pip && pip install -q cmake; }

EXTRAS := test
package: $(VENV)/bin/pip cmake
	$(RUN) pip install -q -Cbuild-dir=build/wheel '.[$(EXTRAS)]'

$(VENV)/bin/pip:
	tools/make-venv.sh $(PYTHON) $(VENV)
