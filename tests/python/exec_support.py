"""For the tests of `isobit exec` and `isobit audit`."""

import json
import sys

from isobit_audit.machines import simulated_machines
from support import command


def python_under_exec(code, *options, **variables):
    return command("exec", *options, "--", sys.executable, "-c", code, env=variables)


def report_of(folder, *words, options=(), **settings):
    """The report, with the program's stderr."""
    path = folder / "report.json"
    errors = command("exec", *options, "--report", path, "--", *words, **settings).stderr
    return json.loads(path.read_text()) | {"stderr": errors}


def single_factors():
    """The variables of each of the audit's machines, by its name."""
    return {it.name: it.variables for it in simulated_machines()} if sys.platform == "linux" else {}


def whole_machines():
    """Two that differ from this one, and from each other, in every factor that the CPU allows."""
    factors = single_factors()
    wanted = {
        "AVX2": ("3 threads", "2 threads", "Haswell", "without AVX-512"),
        "oldest": ("1 thread", "Nehalem", "ARMV8", "baseline", "without FMA", "oldest"),
    }
    return {
        name: {
            variable: value
            for factor, variables in factors.items()
            if any(it in factor for it in parts)
            for variable, value in variables.items()
        }
        for name, parts in wanted.items()
    }
