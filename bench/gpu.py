"""Verifies, times and sanitizes the cuda backend on GPU 0, and leaves one archive of it all.
It needs no network. Run again, it does only the steps that have not passed.
See docs/cuda-python.md."""

import argparse
import ctypes
import datetime
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from typing import Any

import gpu_steps
from gpu_steps import Step

FORMAT_VERSION = 1
PARTS = {
    "correctness": ["verify", "verify_cublas"],
    "speed": ["gemm", "gemm_f64", "matvec", "mul_mm", "mul_mm_bf16", "fdtd", "distances"],
    "sanitizers": ["memcheck", "initcheck", "synccheck", "racecheck"],
}
STEPS = [step for steps in PARTS.values() for step in steps]

DESCRIBE = """
import dataclasses, json, isobit
device = next(it for it in isobit.hardware().devices if it.backend == "cuda")
print(json.dumps([isobit.__file__, dataclasses.asdict(device)]))
"""


class Record:
    """record.json, and the archive of it and the logs. Both are whole after every step."""

    def __init__(self, folder: Path, archive: Path, facts: dict[str, Any]) -> None:
        self.folder, self.archive, self.path = folder, archive, folder / "record.json"
        self.members = {
            "format": "isobit-gpu",
            "format_version": FORMAT_VERSION,
            "result": "unfinished",
            "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            **facts,
            "peers": {},
            "steps": {},
        }

    @property
    def steps(self) -> dict[str, Step]:
        steps: dict[str, Step] = self.members["steps"]
        return steps

    def earlier(self) -> dict[str, Any]:
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def resume(self, facts: dict[str, Any], again: bool) -> None:
        """Takes over the folder's record if it is of the same code, device and sizes."""
        earlier = self.earlier()
        self.members |= facts
        if not again and all(earlier.get(name) == facts[name] for name in facts):
            self.members = earlier
            self.steps.pop("build", None)
        else:
            for file in self.files(STEPS):
                file.unlink()

    def files(self, names: list[str]) -> list[Path]:
        paths = [self.folder / f"{name}.{kind}" for name in names for kind in ("log", "json")]
        return [path for path in paths if path.exists()]

    def result_of(self, name: str) -> str | None:
        return self.steps.get(name, {}).get("result")

    def add(self, name: str, step: Step) -> None:
        print(f"{step['result']:11}{name}: {step['detail']}".removesuffix(": "), flush=True)
        self.members["peers"] |= step.pop("peers", {})
        if report := step.pop("report", None):
            self.members["report"] = report
        self.steps[name] = step
        self.save()

    def save(self) -> None:
        results = {self.result_of(name) or "skipped" for name in STEPS} | {self.result_of("build")}
        worst = next((it for it in ("failed", "unfinished", "skipped") if it in results), "passed")
        self.members["result"] = "partial" if worst == "skipped" else worst
        gpu_steps.write_json(self.path, self.members)
        draft = self.archive.with_name(f"{self.archive.name}.part")
        with tarfile.open(draft, "w:gz") as archive:
            for file in self.files(["record", "build", *STEPS]):
                archive.add(file, f"isobit-gpu/{file.name}")
        draft.replace(self.archive)


def open_driver() -> dict[str, Any]:
    """Before the build, which would be wasted without a GPU."""
    try:
        driver, version = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    except OSError as error:
        sys.exit(f"no GPU to run on: {error}")
    if status := driver.cuInit(0):
        sys.exit(f"no GPU to run on: cuInit gave the CUDA error {status}")
    driver.cuDriverGetVersion(ctypes.byref(version))
    evidence = "emulated" if hasattr(driver, "stand_in") else "hardware"
    return {"evidence": evidence, "driver": version.value}


def describe() -> tuple[Path, dict[str, Any]]:
    """The package that the steps will import; the device, and a digest of the code that runs."""
    asked = subprocess.run([sys.executable, "-c", DESCRIBE], capture_output=True, text=True)
    if asked.returncode:
        sys.exit(f"isobit does not find the GPU:\n{asked.stderr}")
    file, device = json.loads(asked.stdout)
    package, digest = Path(file).parent, hashlib.sha256()
    for path in [package / "bin" / "isobit", *sorted(Path(__file__).parent.glob("*.py"))]:
        digest.update(path.read_bytes())
    return package, {"device": device, "code": digest.hexdigest()[:16]}


def plan(record: Record, only: list[str]) -> list[list[str]]:
    """The steps to run, by parts. Those never tried go first, so that one that hangs each time
    cannot starve them. Nothing comes before the first try of `verify`."""
    wanted = {step for name in only for step in PARTS.get(name, [name])}
    parts = [
        sorted(
            (name for name in steps if name in wanted and record.result_of(name) != "passed"),
            key=record.steps.__contains__,
        )
        for steps in PARTS.values()
    ]
    first, *rest = list(filter(None, parts)) or [[]]
    if "verify" not in record.steps and "verify" not in first:
        first.insert(0, "verify")
    return [first, *rest]


def run_step(name: str, options: argparse.Namespace, package: Path, seconds: float) -> Step:
    task = gpu_steps.Task(options.folder, name, seconds)
    if name in PARTS["speed"]:
        return gpu_steps.speed(task, options.pairs, options.tiny)
    command = package / "bin" / "isobit"
    if name in PARTS["sanitizers"]:
        return gpu_steps.sanitize(task, command, options.sanitizer)
    return gpu_steps.admit(task, command, "cuda" if name == "verify" else "cublas")


def run(options: argparse.Namespace, record: Record) -> None:
    deadline = time.monotonic() + 60 * options.minutes
    if options.build:
        print("Building isobit", flush=True)
        built = gpu_steps.build(gpu_steps.Task(options.folder, "build", 60 * options.minutes))
        if built["result"] != "passed":
            record.members |= record.earlier()  # whose results must not be lost to this
            record.add("build", built)
            return
    package, facts = describe()
    facts |= {name: record.members[name] for name in ("evidence", "driver", "sizes", "pairs")}
    record.resume(facts, options.again)
    print("{name} ({architecture})".format(**facts["device"]), flush=True)
    if facts["evidence"] != "hardware":
        print("This is the tests' stand-in for a GPU: its times mean nothing.", flush=True)
    record.save()
    for part in plan(record, options.only):
        for name in part:
            left = deadline - time.monotonic()
            alone = name in (part[-1], "verify")
            record.add(name, run_step(name, options, package, left if alone else left / 2))
        deadline = time.monotonic() + 60 * options.minutes


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="*", choices=[*PARTS, *STEPS], default=PARTS, help="parts or steps")
    add("--minutes", type=float, default=7.5, help="the most that a part may take")
    add("--again", action="store_true", help="forget the steps that have passed")
    add("--build", action="store_true", help="build this checkout, instead of importing isobit")
    add("--folder", type=Path, default=Path("build/gpu"), help="for the build, record and logs")
    add("--archive", type=Path, help="by default isobit-gpu.tar.gz in the folder")
    add("--sanitizer", metavar="PROGRAM", help="compute-sanitizer")
    add("--pairs", type=int, default=5)
    add("--tiny", action="store_true", help="sizes that only try the script")
    options = parser.parse_args()
    if options.pairs < 2:
        parser.error("--pairs must be at least 2")
    if not 0 < options.minutes < 1e4:
        parser.error("--minutes must be above 0 and under 10,000")
    places = os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin"])
    program = shutil.which(options.sanitizer or "compute-sanitizer", path=places)
    if options.sanitizer and not program:
        parser.error(f"{options.sanitizer} is not a program")
    options.sanitizer = program
    options.folder = options.folder.resolve()
    options.archive = options.archive or options.folder / "isobit-gpu.tar.gz"
    if options.archive.is_dir():
        parser.error(f"--archive takes a file's name, and {options.archive} is a folder")
    return options


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # which ends the step too
    os.environ["ISOBIT_CUDA"] = "on"  # this is the run that would admit it
    facts = open_driver() | {"sizes": "tiny" if options.tiny else "full", "pairs": options.pairs}
    if options.build and (missing := gpu_steps.missing_for_build()):
        sys.exit(
            f"{sys.executable} lacks {', '.join(missing)}, and nothing is installed here: "
            "name another, as in `make gpu PYTHON=/path/to/python`"
        )
    for folder in (options.folder, options.archive.parent):
        folder.mkdir(parents=True, exist_ok=True)
    record = Record(options.folder, options.archive, facts)
    run(options, record)
    print(f"{record.members['result']}: the archive is {options.archive}")
    sys.exit(record.members["result"] in ("failed", "unfinished"))


if __name__ == "__main__":
    main()
