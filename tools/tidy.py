"""Runs clang-tidy over the given build folders, once for each source file."""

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
# pip has removed the NumPy that the extension was built with.
TIDY += [f"--extra-arg=-isystem{np.get_include()}"]


def main() -> None:
    # A file that is compiled in several variants is checked in the first.
    commands: dict[str, object] = {}
    for folder in sys.argv[1:]:
        for entry in json.loads((Path(folder) / "compile_commands.json").read_text()):
            commands.setdefault(entry["file"], entry)

    with tempfile.TemporaryDirectory() as database:
        (Path(database) / "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(file: str) -> bool:
            run = subprocess.run([*TIDY, "-p", database, file], capture_output=True)
            if run.returncode:
                print((run.stdout or run.stderr).decode(), flush=True)
            return run.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(passes, commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
