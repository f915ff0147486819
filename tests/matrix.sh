#!/bin/bash
# The C tests under other compilers, sanitizers and emulated CPUs. Each build also checks the same
# pinned digests. It needs the Debian packages in .ci/packages.
#
#     tests/matrix.sh [--long] [clang|asan|tsan|minimal|qemu|bochs|aarch64]...
set -euo pipefail
cd "$(dirname "$0")/.."

percent=2 # of the random cases, where an emulator runs them
[[ ${1:-} == --long ]] && percent=10 && shift
programs=(test_identity test_special_values test_arguments test_dispatch test_threads)

build() {
    folder=build/$1 && shift
    cmake -B "$folder" -DISOBIT_TESTS=ON -DISOBIT_WERROR=ON --log-level=WARNING "$@" >/dev/null
    cmake --build "$folder" -j "$(nproc)" >/dev/null
}

build_static() { build "$@" -DISOBIT_SHARED=OFF -DISOBIT_WITH_BLAS=OFF -DCMAKE_EXE_LINKER_FLAGS=-static; }

build_sanitized() {
    build "$1" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DISOBIT_SHARED=OFF \
        -DCMAKE_C_FLAGS="-O1 -gline-tables-only -fsanitize=$2 -fno-sanitize-recover=all"
}

run_native() { ctest --test-dir "$folder" -j "$(nproc)" --output-on-failure | tail -n 40; }

# run_under PATHS PERCENT RUNNER...: PATHS is how many must pass, so that none is skipped unseen.
run_under() {
    local paths=$1 share=$2 && shift 2
    echo "-- $*"
    "$@" "$folder/bin/isobit" verify | grep -c 'passed$' | grep -qx "$paths"
    printf '%s\n' "${programs[@]}" |
        xargs -P "$(nproc)" -I NAME "$@" "$folder/bin/NAME" "$share" | grep passed
}

variant_clang() {
    build clang -DCMAKE_C_COMPILER=clang
    run_native
}

variant_asan() {
    build_sanitized asan address,undefined
    run_native
}

# setarch: TSan cannot place its shadow memory under the address randomization of newer kernels.
variant_tsan() {
    build_sanitized tsan thread
    for name in test_threads test_identity test_special_values; do
        setarch -R "$folder/bin/$name" $((percent * 3)) | grep passed
    done
}

# No optional backend, and flags that would change the bits if they took effect.
variant_minimal() {
    build minimal -DISOBIT_WITH_SIMD=OFF -DISOBIT_WITH_BLAS=OFF \
        -DCMAKE_C_FLAGS="-march=native -ffp-contract=fast -fassociative-math -ffinite-math-only"
    run_under 2 "$percent" env
    "$folder/bin/isobit" info | grep -q 'not compiled'
}

variant_qemu() {
    build_static static
    local -x TEST_GUARD_SLACK=1
    run_under 6 "$percent" qemu-x86_64 -cpu Haswell,check=off
    run_under 4 1 qemu-x86_64 -cpu SandyBridge,check=off
    run_under 2 1 qemu-x86_64 -cpu Nehalem,check=off
}

# QEMU has no AVX-512.
variant_bochs() {
    build_static static
    tests/emulators/bochs_run.py --timeout 3000 "$folder/bin/isobit verify" \
        "$folder/bin/test_identity $percent" "$folder/bin/test_special_values $percent" |
        tee "$folder/bochs.log" | grep passed
    [[ $(grep -c 'avx512 .* passed' "$folder/bochs.log") -ge 2 ]]
}

variant_aarch64() {
    build_static aarch64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc
    run_under 4 $((percent * 2)) qemu-aarch64 -cpu cortex-a53
}

[[ $# -gt 0 ]] || set -- clang asan tsan minimal qemu bochs aarch64
for variant; do
    echo "== $variant"
    start=$SECONDS
    "variant_$variant"
    echo "== $variant took $((SECONDS - start)) s"
done
