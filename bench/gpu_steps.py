"""The steps of gpu.py. Each is a process of its own with a deadline, so that a crash, a hang or a
GPU's fault costs that step alone. This file needs only the standard library."""

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]

BUILD_WHEEL = """
import sys
from scikit_build_core.build import build_wheel
build_wheel(sys.argv[1], {"build-dir": sys.argv[2], "cmake.define.ISOBIT_BENCH": "ON"})
"""

Step = dict[str, Any]
"""Its `result` is "passed", "failed", "skipped" or "unfinished", and its `detail` says why."""


def outcome(result: str, detail: str = "", **facts: Any) -> Step:
    return {"result": result, "detail": detail, **facts}


def write_json(path: Path, value: Any) -> None:
    """Whole or not at all, since the writer may be killed."""
    draft = path.with_suffix(".part")
    draft.write_text(json.dumps(value, indent=1) + "\n")
    draft.replace(path)


@dataclass(frozen=True)
class Task:
    """A step's time, and its two files."""

    folder: Path
    name: str
    seconds: float

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def report(self) -> Path:
        return self.folder / f"{self.name}.json"

    def read_report(self) -> Any:
        """{} if a process that was killed left none, or half of one."""
        with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
            return json.loads(self.report.read_text())
        return {}

    def run(self, *words: str | Path, cwd: Path | None = None) -> Step:
        with self.log.open("w") as log:
            process = subprocess.Popen(
                words, cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )
        try:
            status = process.wait(self.seconds)
        except subprocess.TimeoutExpired:
            spent = f"stopped after {max(self.seconds, 0):.0f} s; run it again to go on"
            return outcome("unfinished", f"{spent} (see {self.log.name})")
        finally:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(5)  # one that is stuck in the driver may never end
        if not status:
            return outcome("passed")
        last_line = self.log.read_text(errors="replace").splitlines()[-1:]
        return self.failure(" ".join([f"exit status {status}:", *last_line]))

    def failure(self, problem: str) -> Step:
        return outcome("failed", f"{problem} (see {self.log.name})")


def missing_for_build() -> list[str]:
    modules = {"NumPy": "numpy", "scikit-build-core": "scikit_build_core"}
    if not shutil.which("cmake"):
        modules["CMake"] = "cmake"
    return [name for name, module in modules.items() if not importlib.util.find_spec(module)]


def build(task: Task) -> Step:
    """Unpacks this checkout's wheel into the folder, and has later processes import it. isobit
    looks for NVIDIA's libraries beside itself, so those of this Python's PyTorch are linked in."""
    wheels, objects, site = (task.folder / name for name in ("wheel", "objects", "site"))
    for stale in (wheels, site):
        shutil.rmtree(stale, ignore_errors=True)
    step = task.run(sys.executable, "-c", BUILD_WHEEL, wheels, objects, cwd=ROOT)
    if step["result"] != "passed":
        return step
    shutil.unpack_archive(next(wheels.glob("*.whl")), site, "zip")
    (site / "isobit" / "bin" / "isobit").chmod(0o755)
    nvidia = importlib.util.find_spec("nvidia")
    if nvidia and nvidia.submodule_search_locations:
        (site / "nvidia").symlink_to(next(iter(nvidia.submodule_search_locations)))
    paths = str(site), os.environ.get("PYTHONPATH")
    os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, paths)), ISOBIT_BUILD=str(objects))
    return step


def verify(task: Task, *words: str | Path) -> Step:
    """`isobit verify` passes where a backend is off too, so its report has to show that it ran."""
    task.report.unlink(missing_ok=True)
    step = task.run(*words, "--report", task.report)
    paths = task.read_report().get("paths", [])
    if wrong := [path for path in paths if path["result"] != "passed"]:
        problem = "{formula} {precision} {result}: {detail}".format(**wrong[0])
        return task.failure(f"{problem}; {len(wrong)} of {len(paths)} paths did not pass")
    if step["result"] != "passed":
        return step
    return outcome("passed", f"{len(paths)} paths") if paths else task.failure("no path ran")


def admit(task: Task, command: Path, backend: str) -> Step:
    step = verify(task, command, "verify", "--record", "--backend", backend)
    return step | {"report": task.read_report()} if backend == "cuda" else step


def sanitize(task: Task, command: Path, program: str | None) -> Step:
    if not program:
        advice = "it comes with the CUDA toolkit; put it on the PATH, or pass --sanitizer"
        return outcome("skipped", f"compute-sanitizer was not found: {advice}")
    prefix = program, "--tool", task.name, "--error-exitcode", "3"
    return verify(task, *prefix, command, "verify", "--backend", "cuda")


def speed(task: Task, pairs: int, tiny: bool) -> Step:
    """Keeps the cases that were timed before a crash or the deadline."""
    script, sizes = ROOT / "bench" / "gpu_speeds.py", "tiny" if tiny else "full"
    ended = task.run(sys.executable, script, task.name, task.report, sizes, str(pairs))
    print(task.log.read_text(errors="replace"), end="")
    step: Step = task.read_report()
    return step if ended["result"] == "passed" else step | ended
