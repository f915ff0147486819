#!/bin/bash
# The C tests under other compilers, sanitizers and emulated CPUs. Each build also checks the same
# pinned digests. It needs the Debian packages in .ci/packages.
#
#     tests/matrix.sh [--long] [clang|asan|tsan|minimal|qemu|bochs|aarch64|macos|macos_intel]...
set -euo pipefail
cd "$(dirname "$0")/.."

percent=2 # of the random cases, where an emulator runs them
idle=-DISOBIT_IDLE_AVX512=ON # those kernels take as long to instrument as all the rest
arm_level=-O1 sanitized_twins=OFF
bochs_verifies="--backend simd" # the other paths have no AVX-512, and take it minutes
if [[ ${1:-} == --long ]]; then
    percent=10 arm_level=-O3 sanitized_twins=ON bochs_verifies= && shift
    if grep -qw avx512vl /proc/cpuinfo; then idle=-DISOBIT_IDLE_AVX512=OFF; fi
fi
# Emulators run these, each with the percentage as its argument; Bochs and TSan run the first list.
kernel_tests=(test_identity test_special_values test_linear test_arrays test_distances test_rips
    test_wave_identity test_strided test_rounded)
programs=("${kernel_tests[@]}" test_arguments test_dispatch test_threads test_types)

build() {
    folder=build/$1 && shift
    cmake -B "$folder" -DISOBIT_TESTS=ON -DISOBIT_WERROR=ON --log-level=WARNING "$@" >/dev/null
    cmake --build "$folder" -j "$(nproc)" >"$folder/build.log" || { cat "$folder/build.log"; false; }
}

build_static() {
    build "$@" -DISOBIT_SHARED=OFF -DISOBIT_WITH_BLAS=OFF -DISOBIT_WITH_CUDA=OFF -DISOBIT_TWINS=OFF \
        -DCMAKE_EXE_LINKER_FLAGS=-static
}

build_sanitized() {
    local flags="-O1 -DISOBIT_KEEP_LOOPS -gline-tables-only -fsanitize=$2 -fno-sanitize-recover=all"
    rm -rf "build/$1-headers"
    CC=clang CXX=clang++ CFLAGS=$flags CXXFLAGS=$flags \
        CMAKE_C_COMPILER_LAUNCHER="$PWD/tests/precompile_intrinsics.sh;$PWD/build/$1-headers" \
        build "$1" "$idle" -DCMAKE_BUILD_TYPE=None -DISOBIT_SHARED=OFF "${@:3}"
}

run_native() { ctest --test-dir "$folder" -j "$(nproc)" --output-on-failure | tail -n 40; }

# run_under ISAS PERCENT RUNNER...: each path on ISAS must pass, so that none is skipped unseen.
run_under() {
    local isas=$1 share=$2 && shift 2
    echo "-- $*"
    "$@" "$folder/bin/isobit" verify >"$folder/verify.log"
    grep -Eq "$isas .*passed$" "$folder/verify.log"
    if grep -E "$isas .*skipped" "$folder/verify.log"; then false; fi
    printf '%s\n' "${programs[@]}" |
        xargs -P "$(nproc)" -I NAME "$@" "$folder/bin/NAME" "$share" | grep passed
}

variant_clang() {
    build clang "$idle" -DCMAKE_C_COMPILER=clang -DISOBIT_TWINS=OFF
    run_native
}

variant_asan() {
    build_sanitized asan address,undefined -DISOBIT_TWINS=$sanitized_twins
    run_native
}

# setarch: TSan cannot place its shadow memory under the address randomization of newer kernels.
variant_tsan() {
    build_sanitized tsan thread -DISOBIT_TWINS=OFF
    for name in test_threads "${kernel_tests[@]}"; do
        setarch -R "$folder/bin/$name" $((percent * 3)) | grep passed
    done
}

# No optional backend, and flags that would change the bits if they took effect.
variant_minimal() {
    build minimal -DISOBIT_WITH_SIMD=OFF -DISOBIT_WITH_BLAS=OFF -DISOBIT_WITH_FUSED=OFF \
        -DISOBIT_WITH_STABLEHLO=OFF -DISOBIT_WITH_CUDA=OFF -DISOBIT_TWINS=OFF \
        -DISOBIT_WITH_ACCELERATE=OFF -DISOBIT_WITH_METAL=OFF \
        -DCMAKE_C_FLAGS="-march=native -ffp-contract=fast -fassociative-math -ffinite-math-only"
    run_under "reference +scalar" "$percent" env
    "$folder/bin/isobit" info | grep 'not compiled' >/dev/null # -q would break the pipe
}

variant_qemu() {
    build_static static
    local -x TEST_GUARD_SLACK=1
    run_under " (scalar|avx|avx2)" "$percent" qemu-x86_64 -cpu Haswell,check=off
    run_under " (scalar|avx)" 1 qemu-x86_64 -cpu SandyBridge,check=off
    run_under " scalar" 1 qemu-x86_64 -cpu Nehalem,check=off
}

# QEMU has no AVX-512. Bochs 2.7's f64 FMA can give 0 where over 60 leading bits cancel, as in
# fma(-r, r, 0x1.0000000354912p0) with r = 0x1.00000001aa489p0. test_rounded meets such cases.
variant_bochs() {
    build_static static
    local commands=("$folder/bin/isobit verify $bochs_verifies")
    for name in "${kernel_tests[@]}"; do
        [[ $name == test_rounded ]] || commands+=("$folder/bin/$name $percent")
    done
    tests/emulators/bochs_run.py --timeout 3000 "${commands[@]}" |
        tee "$folder/bochs.log" | grep passed
    grep -q 'avx512 .* passed' "$folder/bochs.log"
    if grep 'avx512 .* skipped' "$folder/bochs.log"; then false; fi
}

variant_aarch64() {
    build_static aarch64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_C_FLAGS_RELEASE="$arm_level -DNDEBUG"
    run_under " (scalar|neon)" $((percent * 2)) qemu-aarch64 -cpu cortex-a53
    qemu-aarch64 -cpu cortex-a76 "$folder/bin/test_linear" $((percent * 2)) | grep passed # with SDOT
}

# Nothing runs: everything compiles and links. The ziglang package comes from the lint extra.
build_for_macos() {
    local zig cpu=$1 headers=$PWD/build/macos-headers
    zig=$(PATH=build/venv/bin:$PATH python -c 'import ziglang; print(ziglang.__path__[0])')
    rm -rf "$headers"
    build "macos-$cpu" -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_SYSTEM_PROCESSOR="$cpu" \
        -DCMAKE_C_COMPILER="$PWD/tests/macos_cc.sh;$zig;$cpu;$headers" \
        -DCMAKE_PROJECT_INCLUDE="$PWD/tests/macos.cmake" \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-O0 -DISOBIT_KEEP_LOOPS" "${@:2}"
    # The file that Python loads, with the install name that isobit.pc counts on.
    grep -qa @rpath/libisobit.0.dylib "$folder/lib/libisobit.0.dylib"
    echo "$cpu: linked libisobit.0.dylib and programs: $(find "$folder/bin" -type f | wc -l)"
}

variant_macos() { build_for_macos aarch64; }
variant_macos_intel() { build_for_macos x86_64 -DISOBIT_TESTS=OFF; } # they are the same for both

[[ $# -gt 0 ]] || set -- clang asan tsan minimal qemu bochs aarch64 macos macos_intel
for variant; do
    echo "== $variant"
    "variant_$variant"
done
