# The same digests and tests on other machines, the wheels and the docs. Linters, sanitizers and
# emulators are in .ci/run.
name: tests

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-26, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Build
        run: make
      - name: Verify
        run: |
          build/release/bin/isobit info
          build/release/bin/isobit verify --record --report verify.json
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: verify-${{ matrix.os }}
          path: verify.json
      # With CI set, a test fails for want of a tool or of the outside data. Here it is skipped.
      - name: Test
        if: matrix.os != 'macos-15-intel'
        run: env -u CI make test
      # Some of the Python tests' packages have no wheels for Intel Macs.
      - name: Test the C library and the wheel
        if: matrix.os == 'macos-15-intel'
        run: |
          ctest --test-dir build/release --output-on-failure
          python -m pip install .
          python -c "import isobit; assert isobit.matmul([1.0, 2], [3.0, 4]) == 11"

  # pyproject.toml says which wheels are built, and how each is tested.
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Build and test the wheel
        run: |
          python -m pip install build 'cibuildwheel==4.4.*'
          python -m build --sdist
          python -m cibuildwheel --output-dir dist dist/isobit-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
      - if: matrix.os == 'ubuntu-24.04'
        uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz

  docs:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make docs
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: build/site

  # These runners' GPUs are virtual, so `verify` skips metal. Its compiler needs no GPU.
  shaders:
    runs-on: macos-26
    timeout-minutes: 20
    defaults:
      run:
        working-directory: src/backends/metal/kernels
    steps:
      - uses: actions/checkout@v5
      - name: Get Metal's compiler
        run: xcrun metal --version || xcodebuild -downloadComponent MetalToolchain
      - name: Compile the ordinary kernels
        run: |
          cat arguments.h prelude.metal gemm.metal maps.metal >"$RUNNER_TEMP/all.metal"
          xcrun metal -std=macos-metal2.3 -mmacosx-version-min=11.0 -fno-fast-math \
              "$RUNNER_TEMP/all.metal" -o "$RUNNER_TEMP/all.metallib"
      - name: Compile the NAX kernel
        run: |
          cat arguments.h prelude.metal nax.metal >"$RUNNER_TEMP/nax.metal"
          xcrun metal -std=metal4.0 -mmacosx-version-min=26.2 -fno-fast-math \
              "$RUNNER_TEMP/nax.metal" -o "$RUNNER_TEMP/nax.metallib"
