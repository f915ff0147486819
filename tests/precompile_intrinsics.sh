#!/bin/bash
# precompile_intrinsics.sh CACHE_FOLDER CLANG... -DNAME ARGUMENT...: a launcher for Clang. Reading
# the intrinsics would take most of a kernel's time, so they are compiled once for each set of flags.
set -eu
cache=$1 && shift
[[ " $* " == *" -DISOBIT_IS_SCALAR=0 "* ]] || exec "$@"

clang=() flags=()
while [[ $1 != -D* ]]; do clang+=("$1") && shift; done
for word; do
    [[ $word == -[fmgO]* || $word == -std=* || $word == -D_* ]] && flags+=("$word")
done
header=$cache/$(cksum <<<"${flags[*]}" | tr ' ' -).pch
mkdir -p "$cache"
[[ -f $header ]] || "${clang[@]}" "${flags[@]}" -w -xc-header "${0%/*}/intrinsics.h" -o "$header"
exec "${clang[@]}" -include-pch "$header" "$@"
