#!/bin/bash
# macos_cc.sh ZIG_FOLDER CPU CACHE_FOLDER ARGUMENT...: a C compiler for macOS, from the ziglang
# package, which has that system's C headers and the list of its symbols.
set -eu
zig=$1 cpu=$2 cache=$3 && shift 3

# -nostdlib spares building zig's own runtime, and leaves the system's. zig has no bundles.
[[ " $* " == *" -c "* ]] ||
    exec "$zig/zig" cc -target "$cpu-macos.11.0" -nostdlib "${@/#-bundle/-dynamiclib}"

# zig cc reads -m flags in its own way, so its Clang is called directly.
exec "${0%/*}/precompile_intrinsics.sh" "$cache" "$zig/zig" clang -target "$cpu-apple-macos11" \
    -nostdinc -isystem "$zig/lib/include" -isystem "$zig/lib/libc/include/any-darwin-any" "$@"
