# Everything is built under build/. Each target sets up what it needs.

PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
DEMO ?=
BENCH ?= gemm cliffs dropin linalg rounded ufuncs census linear llm topology diagrams graph maxwell gpr repeatable executor cores
BENCH_FLAGS ?=
GPU_FLAGS ?=

BUILD := build/release
VENV := build/venv
USER_PATH := $(PATH)
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export PIP_DISABLE_PIP_VERSION_CHECK := 1
# Packages are installed uncompiled, and each program that a test starts would compile them again.
unexport PYTHONDONTWRITEBYTECODE
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export MAKEFLAGS += --no-print-directory
export MAKE

C_FILES = $(shell git ls-files '*.c' '*.h' '*.cu' '*.cuh' '*.cpp' '*.hpp' '*.metal')
# GNU make before 4.4 looks programs up before it applies the PATH above, unless a shell runs them.
RUN := env

.PHONY: all library quick-library demo install test test-long bench gpu docs lint format clean compiler cmake package

# `library` is what gets installed; `all` adds the tests, examples and benchmarks.
all: TESTS := ON
library: TESTS := OFF
all library: compiler cmake
	$(RUN) cmake -B $(BUILD) -DISOBIT_TESTS=$(TESTS) $(CMAKE_FLAGS) -DCMAKE_RULE_MESSAGES=OFF \
	    --log-level=WARNING
	$(RUN) cmake --build $(BUILD) $(if $(TARGETS),--target $(TARGETS))

# For the demo: the same kernels and bits, in about half the time to compile. They run slower.
quick-library: override BUILD := build/demo
quick-library: override CMAKE_FLAGS += -DCMAKE_C_FLAGS_RELEASE="-O1 -DNDEBUG -DISOBIT_KEEP_LOOPS" \
    $(foreach backend,BLAS FUSED STABLEHLO CUDA ACCELERATE METAL,-DISOBIT_WITH_$(backend)=OFF)
quick-library: library

# With DEMO="gemm exp" it times those formulas instead.
demo: compiler $(VENV)/bin/pip
	@$(RUN) python tools/demo.py $(DEMO)

# Linux finds a new library in /usr/local/lib only once the loader's cache is rebuilt.
# The list of an earlier `sudo make install` can be removed, but not overwritten.
install: library
	@rm -f $(BUILD)/install_manifest.txt
	$(RUN) cmake --install $(BUILD) --prefix "$(PREFIX)"
	@if [ "$$(id -u) $$(uname)" = "0 Linux" ] && [ -z "$(DESTDIR)" ]; then /sbin/ldconfig || :; fi

test: package
	$(RUN) ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(RUN) pytest -n $(JOBS) --dist worksteal

test-long: EXTRAS := test,test-all,lint,docs
test-long: test
	$(BUILD)/bin/test_identity 1000
	$(BUILD)/bin/test_linear 1000
	$(BUILD)/bin/test_arrays 1000
	$(BUILD)/bin/test_strided 1000
	$(BUILD)/bin/test_rounded 1000
	$(BUILD)/bin/test_wave_identity 1000
	for test in $$(find $(BUILD)/bin -name 'test_cuda_*'); do $$test 500 || exit; done
	$(BUILD)/bin/test_huge
	$(BUILD)/bin/test_map_errors 100900
	$(RUN) pytest -m "long or packaging"
	$(RUN) python tools/tidy.py --deep $(BUILD) build/package
	tests/matrix.sh --long
	tests/newcomer.sh

bench: EXTRAS := bench
bench: package
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE sh -c \
	    'for name in $(BENCH); do python bench/$$name.py $(BENCH_FLAGS) || exit; done'

# Installs nothing: PYTHON is the user's own, with PyTorch, CMake and scikit-build-core.
gpu: compiler
	@PATH="$(USER_PATH)" $(PYTHON) bench/gpu.py --build $(GPU_FLAGS)

# The API reference is read from the sources, so this installs the extra's packages and not isobit.
docs: $(VENV)/bin/pip
	@$(RUN) python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
	    print(*project['optional-dependencies']['docs'], sep='\n')" >build/docs-requirements.txt
	$(RUN) pip install -q -r build/docs-requirements.txt
	$(RUN) mkdocs build --strict --site-dir "$(CURDIR)/build/site"

lint: EXTRAS := test,lint,docs
lint: package
	@clang-format --dry-run --Werror $(C_FILES)
	$(RUN) ruff format --check
	$(RUN) ruff check
	$(RUN) mypy
	$(RUN) python tools/tidy.py $(BUILD) build/package

format: EXTRAS := test,lint
format: package
	@clang-format -i $(C_FILES)
	$(RUN) ruff format

clean:
	rm -rf build

compiler:
	@echo '#include <stdio.h>' | $(CC) -E - >/dev/null 2>&1 || { \
	    echo "isobit needs a C compiler with the C library's headers, and '$(CC)' is not one."; \
	    echo "Install build-essential (Debian), gcc (Fedora) or Xcode's command line tools (macOS),"; \
	    echo "or name another, as in 'make CC=clang'."; exit 1; } >&2

# The system's CMake if it is new enough, else one from PyPI.
cmake:
	@cmake -P cmake/minimum.cmake 2>/dev/null || { \
	    echo "There is no recent CMake here, so pip will put one in $(VENV)."; \
	    $(MAKE) -s $(VENV)/bin/pip && pip install -q cmake; }

EXTRAS := test
package: all $(VENV)/bin/pip
	$(RUN) pip install -q --no-compile --config-settings=build-dir=build/package \
	    --config-settings=cmake.define.ISOBIT_PREBUILT="$(CURDIR)/$(BUILD)" '.[$(EXTRAS)]'

$(VENV)/bin/pip:
	@tools/make-venv.sh $(PYTHON) $(VENV)
