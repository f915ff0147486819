"""What escaped, and what to try."""

from __future__ import annotations

from typing import Any

from isobit_audit import machines

HOOKS = {
    "preload": "nothing could be preloaded: the program is static or set-user-ID",
    "watch": "a library could not be watched, so this list may be incomplete",
}
UNHOOKED = "{} ran without its hook, as it does under Python's -E, -I and -S"
TITLES = {"blas": "BLAS or LAPACK"}
USE_EXEC = "Run it under `isobit exec --`. To check that, audit it without --plain."
USE_PIN = "Run it under `isobit exec --pin --`. To check that, audit it with --pin."
RUN_TO_RUN = "Seed its random numbers, set PYTHONHASHSEED, and keep times out of its output."

# For what still varies with the drop-in in place, and with --pin where that applies.
LEFT_OVER = {
    machines.THREADS: "The program splits its work by the thread count: give it a fixed one.",
    machines.OPENBLAS: "Check that the program neither prints nor sets OpenBLAS's variables.",
    machines.NUMPY: "Set NPY_ENABLE_CPU_FEATURES=, everywhere, which keeps NumPy to plain loops.",
    machines.LIBM: "Check that the program neither prints nor sets GLIBC_TUNABLES.",
    machines.VENDORS: "Check that the program neither prints nor sets those libraries' variables.",
    machines.ISOBIT: "Unless the program prints what ran, this is a fault in isobit: report it.",
}
PINNED = machines.THREADS, machines.OPENBLAS, machines.LIBM, machines.VENDORS


def escapes(report: dict[str, Any]) -> list[str]:
    """From the report of `isobit exec`."""
    escaped = dict(report["escaped"])
    hooks = [HOOKS.get(it, UNHOOKED.format(it)) for it in escaped.pop("hooks")]
    listed = {
        TITLES.get(layer, layer): ", ".join(f"{name} ({calls:,})" for name, calls in counts.items())
        for layer, counts in escaped.items()
    }
    return [f"calls to {title}: {names}" for title, names in listed.items() if names] + hooks


def remedy(factor: str, plain: bool, pinned: bool) -> str:
    if plain and factor != machines.ISOBIT:
        return USE_EXEC
    return USE_PIN if factor in PINNED and not pinned else LEFT_OVER[factor]
