"""Verifies, sanitizes and times the cuda backend on GPU 0, and writes one record of it all.
See docs/cuda-python.md."""

import argparse
import ctypes
import datetime
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gpu_speeds
from measure import report_target

import isobit

FORMAT_VERSION = 1
TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
COMMAND = Path(isobit.__file__).parent / "bin" / "isobit"
GPU_BACKENDS = ("cuda", "cublas")

Step = dict[str, Any]
"""Its `result` is "passed", "failed" or "skipped", and its `detail` says why."""


def outcome(result: str, detail: str = "", **facts: Any) -> Step:
    return {"result": result, "detail": detail, **facts}


def verify(folder: Path, name: str, prefix: list[str], *flags: str) -> tuple[Step, Any]:
    """The command passes on a machine with no GPU too, so its report has to show that they ran."""
    report, log = folder / f"{name}.json", folder / f"{name}.log"
    report.unlink(missing_ok=True)
    with log.open("w") as output:
        words = [*prefix, str(COMMAND), "verify", "--report", str(report), *flags]
        status = subprocess.run(words, stdout=output, stderr=subprocess.STDOUT).returncode
    found = json.loads(report.read_text()) if report.exists() else {"paths": []}
    found["paths"] = [path for path in found["paths"] if path["backend"] in GPU_BACKENDS]
    ours = [path for path in found["paths"] if path["backend"] == "cuda"]
    if wrong := [path for path in ours if path["result"] != "passed"]:
        problem = "{formula} {precision} {result}: {detail}".format(**wrong[0])
    elif status or not ours:
        problem = " ".join([f"exit status {status}:", *log.read_text().splitlines()[-1:]])
    else:
        return outcome("passed", f"{len(ours)} paths"), found
    return outcome("failed", f"{problem} (see {log.name})"), found


def sanitize(folder: Path, tool: str, program: str | None) -> Step:
    if not program:
        advice = "it comes with the CUDA toolkit; put it on the PATH, or pass --sanitizer"
        return outcome("skipped", f"compute-sanitizer was not found: {advice}")
    prefix = [program, "--tool", tool, "--error-exitcode", "3"]
    return verify(folder, tool, prefix, "--backend", "cuda")[0]


def speed(target: gpu_speeds.Target, bench: gpu_speeds.Bench, judged: bool) -> Step:
    """A target is met by its lowest case. Missing it is a finding, and no failure."""
    cases = []
    try:
        for name, it in target.cases(bench):
            times = f"{it.ours * 1e6:.1f} us against {it.peer * 1e6:.1f} us"
            print(f"  {name:32} {it}  {times}", flush=True)
            cases.append({"name": name, **asdict(it)})
    except gpu_speeds.NoPeer as error:
        return outcome("skipped", str(error))
    except (RuntimeError, MemoryError) as error:
        return outcome("failed", str(error), cases=cases)
    lowest = min(case["ratio"] for case in cases)
    if judged:
        report_target(f"lowest ratio to {target.peer}", lowest, target.least)
    met = lowest >= target.least if judged else None
    return outcome("passed", peer=target.peer, target=target.least, met=met, cases=cases)


def run_steps(options: argparse.Namespace, record: dict[str, Any]) -> Iterator[tuple[str, Step]]:
    step, record["report"] = verify(options.folder, "verify", [], "--record")
    yield "verify", step
    if step["result"] == "failed":
        return
    for tool in TOOLS:
        yield tool, chosen(options, tool, sanitize, options.folder, tool, options.sanitizer)
    sizes = gpu_speeds.TINY if options.tiny else gpu_speeds.FULL
    bench = gpu_speeds.Bench(sizes, options.pairs, record["peers"])
    judged = record["evidence"] == "hardware" and not options.tiny
    for name, target in gpu_speeds.TARGETS.items():
        yield name, chosen(options, name, speed, target, bench, judged)


def chosen(options: argparse.Namespace, name: str, step: Callable[..., Step], *words: Any) -> Step:
    return step(*words) if name in options.only else outcome("skipped", "left out by --only")


def new_record(tiny: bool) -> dict[str, Any]:
    driver, version = gpu_speeds.driver(), ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return {
        "format": "isobit-gpu",
        "format_version": FORMAT_VERSION,
        "result": "unfinished",
        "evidence": "emulated" if hasattr(driver, "stand_in") else "hardware",
        "sizes": "tiny" if tiny else "full",
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "device": asdict(next(it for it in isobit.hardware().devices if it.backend == "cuda")),
        "driver": version.value,
        "peers": {},
        "steps": {},
    }


def parse_options() -> argparse.Namespace:
    steps = [*TOOLS, *gpu_speeds.TARGETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/gpu"), help="for the record")
    parser.add_argument("--only", nargs="*", choices=steps, default=steps, help="after verify")
    parser.add_argument("--sanitizer", metavar="PROGRAM", help="compute-sanitizer")
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--tiny", action="store_true", help="sizes that only try the script")
    options = parser.parse_args()
    if options.pairs < 2:
        parser.error("--pairs must be at least 2")
    places = os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin"])
    program = shutil.which(options.sanitizer or "compute-sanitizer", path=places)
    if options.sanitizer and not program:
        parser.error(f"{options.sanitizer} is not a program")
    options.sanitizer = program
    return options


def main() -> None:
    options = parse_options()
    os.environ["ISOBIT_CUDA"] = "on"  # this is the run that would admit it
    try:
        isobit.cuda.synchronize()
    except isobit.BackendError as error:
        sys.exit(f"no GPU to run on: {error}")
    options.folder.mkdir(parents=True, exist_ok=True)
    record, path = new_record(options.tiny), options.folder / "record.json"
    print("{name} ({architecture})".format(**record["device"]), flush=True)
    if record["evidence"] != "hardware":
        print("This is the tests' stand-in for a GPU: its times mean nothing.")

    def save() -> None:
        path.write_text(json.dumps(record, indent=1) + "\n")

    save()
    for name, step in run_steps(options, record):
        print(f"{step['result']:8}{name}: {step['detail']}".removesuffix(": "), flush=True)
        record["steps"][name] = step
        save()
    results = {step["result"] for step in record["steps"].values()}
    whole = "partial" if "skipped" in results else "passed"
    record["result"] = "failed" if "failed" in results else whole
    save()
    print(f"{record['result']}: the record is {path}")
    sys.exit(record["result"] == "failed")


if __name__ == "__main__":
    main()
