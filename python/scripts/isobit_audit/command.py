"""Would this program give the same result on another machine?"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from isobit_audit import advice
from isobit_audit.differences import compare, count_of
from isobit_audit.machines import THREADS, Machine, not_simulated, simulated_machines, with_threads
from isobit_audit.outputs import Outputs, is_within, reach
from isobit_audit.runs import STANDARD_OUTPUT, Run, Runner, shown

SAME, DIFFERS = 0, 1
INTERRUPTS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT
NUMPY_REFUSAL = "You cannot disable CPU feature"
HERE = Machine("", "this machine", {})


def printable(text: str) -> str:
    return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in text)


def tell(text: str, end: str = "\n") -> None:
    """Progress goes to stderr, and the verdict to stdout."""
    print(printable(text), end=end, file=sys.stderr, flush=True)


def section(title: str, lines: Iterable[str]) -> None:
    if body := [f"  {printable(it)}" for it in lines]:
        print(f"\n{printable(title)}", *body, sep="\n", flush=True)


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("isobit audit", usage="see isobit audit --help")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--plain", action="store_true")
    group.add_argument("--pin", action="store_true")
    parser.add_argument("--output", action="append", default=[])
    parser.add_argument("program", nargs=argparse.REMAINDER)
    options = parser.parse_args(words)
    if options.program[0] == "--":
        del options.program[0]
    if "" in options.output:
        parser.error("--output needs a path")
    options.output = [Path(os.path.realpath(it)) for it in options.output]
    temporary = Path(tempfile.gettempdir()).resolve()
    for path in options.output:
        if path.exists() and not path.is_file() and not path.is_dir():
            parser.error(f"--output {path} is neither a file nor a folder")
        for name, place in reach(path):
            if temporary.is_relative_to(place):
                what = f"--output {path}" if name == path else f"the link {name}, to {place},"
                parser.error(f"{what} would hold the audit's copies: set TMPDIR elsewhere")
    return options


class Audit:
    def __init__(self, isobit: str, options: argparse.Namespace, runner: Runner) -> None:
        self.options, self.runner = options, runner
        self.exec = [isobit, "exec", *["--pin"] * options.pin]
        self.report = runner.scratch / "report.json"
        self.machines = simulated_machines()
        self.remedies: list[str] = []
        self.unsimulated = not_simulated()
        self.refused = 0
        self.keeps_copies = False

    def run(self, machine: Machine, *exec_options: str) -> Run:
        tell(f"[{self.runner.count + 1}/{len(self.machines) + 2}] {machine.name} ... ", end="")
        prefix = [] if self.options.plain else [*self.exec, *exec_options, "--"]
        start = time.monotonic()
        run = self.runner.run([*prefix, *self.options.program], machine.variables)
        tell(f"{time.monotonic() - start:.1f} s{', failed' * bool(run.status)}", end="")
        return run

    def run_beside(self, first: Run, machine: Machine) -> tuple[Run, list[str]]:
        """The run, and how it failed or differs from the first."""
        run = self.run(machine)
        found = run.failure() if run.status else compare(first.outputs, run.outputs)
        tell("" if run.status else ", differs" if found else ", same")
        if not found:
            shutil.rmtree(self.runner.folder())
        self.keeps_copies |= bool(found) and not run.status
        return run, found

    def judge(self) -> int:
        first = self.run(HERE, "--report", str(self.report))
        tell("")
        if first.status:
            section("FAILED: the program fails on this machine.", first.failure())
            return DIFFERS
        unwritten = [
            shown(root)
            for root, places in self.runner.outputs.places.items()
            if not any(is_within(it, places) for it in first.written)
        ]
        if unwritten:
            section("FAILED: the program did not write what --output names.", unwritten)
            return DIFFERS
        unfollowed = sorted(map(shown, self.runner.outputs.unfollowed()))
        repeats = self.repeats(first)
        same = repeats and self.matches_elsewhere(first)
        if same:
            self.report_success(first)
        title = "Not compared or put back: what these new links lead to. Name it with --output."
        section(title, unfollowed)
        if self.runner.cut_short:
            section("Cut short:", ["processes that the program left running in the background"])
        if self.report.exists():
            escaped = advice.escapes(json.loads(self.report.read_text()))
            section("Escaped from isobit:", escaped or ["nothing that it can see"])
        section("What to try:", dict.fromkeys(self.remedies))
        section("Not simulated:", self.unsimulated if repeats else [])
        return SAME if same else DIFFERS

    def repeats(self, first: Run) -> bool:
        second, found = self.run_beside(first, HERE._replace(name="this machine again"))
        if second.status:
            section("FAILED: the program fails in its second run on this machine.", found)
        elif found:
            self.machines = [with_threads(1)] * 2
            single = self.run(self.machines[0])
            tell("")
            is_threads = not single.status and not self.run_beside(single, self.machines[1])[1]
            cause = f" Two runs on one thread agreed, which points to {THREADS}." * is_threads
            section(f"DIFFERS from run to run, on this machine.{cause}", found)
            self.remedies += [advice.USE_PIN] * (is_threads and not self.options.pin)
            self.remedies.append(advice.RUN_TO_RUN)
        return not found

    def matches_elsewhere(self, first: Run) -> bool:
        findings = []
        for machine in self.machines:
            run, found = self.run_beside(first, machine)
            if run.status and run.raised(NUMPY_REFUSAL):
                self.unsimulated.append(f"{machine.name}: NumPy refused, or its warning was fatal")
                self.refused += 1
            elif found:
                findings.append((machine, run, found))
        for machine, run, found in findings:
            verdict = "FAILED" if run.status else "DIFFERS"
            settings = " ".join(f"{name}={it!r}" for name, it in machine.variables.items() if it)
            section(f"{verdict} with {machine.factor}: {machine.name}", [*found, f"by {settings}"])
            if not run.status:
                self.remedies.append(
                    advice.remedy(machine.factor, self.options.plain, self.options.pin)
                )
        return not findings

    def report_success(self, first: Run) -> None:
        size = first.outputs[STANDARD_OUTPUT].stat().st_size
        files = len(first.outputs) - 1
        lines = [
            f"compared: {count_of(size, 'byte')} of standard output, {count_of(files, 'file')}"
        ]
        if not size and not files:
            lines.append("That shows nothing. Name the program's results with --output.")
        elif not files:
            lines.append("A difference below the digits that are printed would not show.")
        simulated = count_of(len(self.machines) - self.refused, "simulated machine")
        section(f"SAME in two runs here, and on {simulated}.", lines)


class Interrupted(BaseException):
    pass


def interrupt(number: int, _: object) -> None:
    ignore_interrupts()
    raise Interrupted(number)


def ignore_interrupts() -> None:
    for number in INTERRUPTS:
        signal.signal(number, signal.SIG_IGN)


def audit_in(scratch: Path, isobit: str, options: argparse.Namespace) -> int:
    """`scratch` stays if it holds what differed, or any file that a run wrote: the program may
    have moved that there, or be unable to make it again."""
    backup, must_stay = scratch / "before", False
    try:
        runner = Runner(Outputs(options.output, backup), scratch)
        audit = Audit(isobit, options, runner)
        runs = len(audit.machines) + 2
        tell(f"isobit audit: the program will run up to {runs} times, with all its side effects.")
        if options.output:
            tell(f"Each --output is put back as it is now. Until then, {backup} has copies.")
        must_stay = True
        try:
            return audit.judge()
        finally:
            ignore_interrupts()
            try:
                runner.finish()
            except OSError:
                tell(f"isobit: not every --output is put back. The copies stay in {scratch}.")
                raise
            shutil.rmtree(backup, ignore_errors=True)
            must_stay = audit.keeps_copies or runner.holds_files()
            title = "The first run's outputs, and those that differ, are in:"
            section(title, [str(scratch)] * must_stay)
    finally:
        if not must_stay:
            shutil.rmtree(scratch, ignore_errors=True)


def main(isobit: str, words: list[str]) -> int:
    for number in INTERRUPTS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        options = parse(words)
        return audit_in(Path(tempfile.mkdtemp(prefix="isobit-audit-")), isobit, options)
    except OSError as error:
        tell(f"isobit: the audit failed: {error}")
    except Interrupted as interruption:
        signal.signal(interruption.args[0], signal.SIG_DFL)
        signal.raise_signal(interruption.args[0])
    return DIFFERS
