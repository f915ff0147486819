#!/bin/bash
# macos_cc.sh ZIG_FOLDER CPU CACHE_FOLDER ARGUMENT...: a C compiler for macOS, from the ziglang
# package, which has that system's C headers and the list of its symbols.
set -eu
zig=$1 cpu=$2 cache=$3 && shift 3

# -nostdlib spares building zig's own runtime, and leaves the system's. zig has no bundles.
[[ " $* " == *" -c "* ]] ||
    exec "$zig/zig" cc -target "$cpu-macos.11.0" -nostdlib "${@/#-bundle/-dynamiclib}"

# zig cc reads -m flags in its own way, so its Clang is called directly.
clang=("$zig/zig" clang -target "$cpu-apple-macos11" -nostdinc -isystem "$zig/lib/include"
    -isystem "$zig/lib/libc/include/any-darwin-any")
[[ " $* " == *" -DISOBIT_IS_SCALAR=0 "* ]] || exec "${clang[@]}" "$@"

# Reading the intrinsics would take most of a kernel's time, so they are precompiled.
flags=()
for word; do
    [[ $word == -[fm]* || $word == -std=* || $word == -O* || $word == -D_* ]] && flags+=("$word")
done
header=$cache/$(cksum <<<"${flags[*]}" | tr ' ' -).pch
[[ $cpu == aarch64 ]] && intrinsics=arm_neon.h || intrinsics=immintrin.h
mkdir -p "$cache"
[[ -f $header ]] || "${clang[@]}" "${flags[@]}" -w -xc-header "$zig/lib/include/$intrinsics" -o "$header"
exec "${clang[@]}" -include-pch "$header" "$@"
