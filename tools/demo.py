"""`make demo`: an ordinary script's answers on simulated machines, without isobit and with it.

Given formulas, or on a system that has no `isobit audit`, it times each path of those instead.
It is run in the checkout's root.
"""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOG = Path("build/demo.log")
RELEASE, QUICK = Path("build/release"), Path("build/demo")
SCRIPT = "examples/analysis.py"
DIFFERENCE = re.compile(
    r"^DIFFERS with .*?: (.*)\n.*\n  first run: '(.*)\\n'\n  this run:  '(.*)\\n'$", re.M
)


def share_compiled(folder: Path) -> float:
    try:
        sources = json.loads((folder / "compile_commands.json").read_text())
        return min(len(list((folder / "src").rglob("*.o"))) / len(sources), 1)
    except (OSError, ValueError):  # CMake is still writing the folder
        return 0


def run_quietly(title: str, words: list[str], objects: Path | None = None) -> None:
    """Shows a line of progress, and the output only if the program fails."""
    start, offset = time.monotonic(), LOG.stat().st_size
    print(title, end="", flush=True)
    with LOG.open("a") as log, subprocess.Popen(words, stdout=log, stderr=log) as process:
        while process.returncode is None:
            try:
                process.wait(timeout=1)
            except subprocess.TimeoutExpired:
                if objects and sys.stdout.isatty():
                    print(f"\r{title} {share_compiled(objects):4.0%}", end="", flush=True)
    erase = f"\r\x1b[K{title}" * sys.stdout.isatty()
    outcome = "failed after" if process.returncode else "took"
    print(f"{erase} {outcome} {time.monotonic() - start:.0f} s", flush=True)
    if process.returncode:
        sys.exit(LOG.read_bytes()[offset:].decode(errors="replace").rstrip())


def build(folder: Path) -> Path:
    target = "quick-library" if folder == QUICK else "library"
    title = f"Building isobit, with its output in {LOG} ..."
    run_quietly(title, [os.environ.get("MAKE", "make"), target], folder)
    return folder / "bin" / "isobit"


def run_script(isobit: Path, *options: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:  # an audit leaves the outputs that differed
        result = subprocess.run(
            [str(isobit), *options, "--", sys.executable, SCRIPT],
            env=os.environ | {"TMPDIR": folder, "ISOBIT_PYTHON": sys.executable},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    with LOG.open("a") as log:
        print(f"\n$ {' '.join(result.args)}\n{result.stderr}{result.stdout}", file=log)
    return result


def show_answer(machine: str, answer: str) -> None:
    print(f"  {machine:40} {answer.strip()}")


def show_before(isobit: Path) -> None:
    print(f"\n$ isobit audit --plain -- python {SCRIPT}", flush=True)
    audit = run_script(isobit, "audit", "--plain")
    differences = DIFFERENCE.findall(audit.stdout)
    if not differences:  # it may well fail, or find no difference with another BLAS
        print(audit.stdout.strip() or audit.stderr.strip())
        return
    first = differences[0][1]
    show_answer("this machine", first)
    for machine, _, answer in differences:
        show_answer(machine, answer)
    print(f"DIFFERS: {len({first, *(it[2] for it in differences)})} answers from one script.")


def show_after(isobit: Path) -> int:
    print(f"\n$ isobit audit -- python {SCRIPT}", flush=True)
    audit = run_script(isobit, "audit")
    if audit.returncode:
        print(audit.stdout.strip() or audit.stderr.strip())
        return 1
    show_answer("this machine, and each simulated one", run_script(isobit, "exec").stdout)
    print(audit.stdout.strip().splitlines()[0])
    return 0


def show_audits() -> int:
    if not importlib.util.find_spec("numpy"):
        run_quietly("Installing NumPy ...", [sys.executable, "-m", "pip", "install", "numpy"])
    isobit = build(RELEASE if (RELEASE / "bin" / "isobit").exists() else QUICK)
    print(f"\n{SCRIPT} is an ordinary NumPy script. The audit runs it here and on")
    print("simulated machines: first as it is, and then with isobit doing its arithmetic.")
    show_before(isobit)
    if status := show_after(isobit):
        return status
    print("\nThe log has both reports in full. Next, `pip install .` and then run your own")
    print("program as `isobit exec -- PROGRAM`.")
    return 0


def main(formulas: list[str]) -> int:
    LOG.parent.mkdir(exist_ok=True)
    LOG.write_text("")
    if sys.platform == "linux" and not formulas:
        return show_audits()
    isobit = build(RELEASE)
    if not formulas:
        print("\n`isobit exec` and `isobit audit` need Linux. Here is one function on each of this")
        print("machine's paths instead: the speeds differ, and the digest of the result does not.")
    print(flush=True)
    return subprocess.call([str(isobit), "bench", *(formulas or ["exp"])])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        print()
        sys.exit(130)
