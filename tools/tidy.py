"""Runs clang-tidy over the given build folders, once for each source file."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

# The build may be GCC's, with flags that clang lacks.
TIDY = ["clang-tidy", "--quiet", "--extra-arg=-Wno-ignored-optimization-argument"]
UNKNOWN_FLAG = " -fsched-pressure"  # which it refuses outright
# pip has removed the NumPy that the extension was built with.
TIDY += [f"--extra-arg=-isystem{np.get_include()}"]
# The analyzer's own budget, 225,000 states for each function, takes a quarter of an hour.
QUICK = [f"--extra-arg={it}" for it in ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=5000")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--deep", action="store_true", help="let the analyzer follow more paths")
    options = parser.parse_args()
    tidy = TIDY if options.deep else TIDY + QUICK

    # A file that is compiled in several variants is checked in the first.
    commands: dict[str, object] = {}
    for folder in options.folders:
        for entry in json.loads((folder / "compile_commands.json").read_text()):
            commands.setdefault(entry["file"], entry)

    with tempfile.TemporaryDirectory() as database:
        listed = json.dumps(list(commands.values())).replace(UNKNOWN_FLAG, "")
        (Path(database) / "compile_commands.json").write_text(listed)

        def passes(file: str) -> bool:
            run = subprocess.run([*tidy, "-p", database, file], capture_output=True)
            if run.returncode:
                print((run.stdout or run.stderr).decode(), flush=True)
            return run.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(passes, commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
