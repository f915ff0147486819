#!/bin/sh
# make-venv.sh PYTHON FOLDER: a virtual environment that can build the package.
set -eu
python=$1

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || {
    echo "isobit needs Python 3.11 or later, and '$python' is not one." >&2
    echo "Install one, or name another, as in 'make PYTHON=python3.12'." >&2
    exit 1
}

is_complete() {
    "$python" 2>/dev/null -c 'import ensurepip, os, sys, sysconfig
sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))'
}

# Debian and Ubuntu ship these two parts of Python separately.
if ! is_complete && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && apt-get install -y -qq python3-venv python3-dev
fi
is_complete || {
    echo "$python lacks its venv module or its C headers." >&2
    echo "Install them: python3-venv and python3-dev (Debian), or python3-devel (Fedora)." >&2
    exit 1
}

"$python" -m venv "$2"
