"""gprMax's input files, and its output files. docs/gpr.md is the manual."""

from isobit.gpr._input import read
from isobit.gpr._job import Job
from isobit.gpr._lines import InputError, InputWarning
from isobit.gpr._run import run

__all__ = ["InputError", "InputWarning", "Job", "read", "run"]
