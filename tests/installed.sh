#!/bin/sh
# Checks the isobit that pip has installed for the `python` on the path: its digests, a C program
# built against its headers and library, and on Linux the drop-in libraries.
set -eu
examples=$(cd "$(dirname "$0")/../examples" && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

isobit verify

include=$(python -c 'import isobit; print(isobit.get_include())')
library=$(python -c 'import isobit; print(isobit.native.get_library_path())')
cc -std=c99 -Wall -Wextra -Wpedantic -Werror "$examples/matmul.c" -o matmul \
    -I"$include" "$library" -Wl,-rpath,"$(dirname "$library")"
./matmul | grep -x '139 154'

[ "$(uname)" = Linux ] || exit 0
isobit audit -- python "$examples/analysis.py"

# A layer that did not load may leave an answer the same by chance.
isobit exec --report report.json -- python "$examples/analysis.py"
python - <<'END'
import json

with open("report.json") as file:
    report = json.load(file)
assert all(report["served"][layer] for layer in ("blas", "libm", "numpy")), report
assert not any(report["escaped"].values()), report
END
