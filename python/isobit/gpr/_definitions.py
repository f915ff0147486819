"""Materials and waveforms, as files define them."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from isobit.gpr._lines import Command, read_text, real, reals, whole
from isobit.wave import SampledWaveform, Waveform
from isobit.wave._materials import Material

MATERIAL_COMMANDS = "material", "add_dispersion_debye"

Waveforms = dict[str, Waveform | SampledWaveform]


def read_materials(commands: Iterable[Command]) -> dict[str, tuple[Command, Material]]:
    """By name, in the file's order. Poles may come before their material."""
    found: dict[str, tuple[Command, Material]] = {}
    for command in sorted(commands, key=lambda it: it.name != "material"):
        with command.blamed():
            if command.name == "material":
                *values, name = command.words(5)
                if name in found:
                    raise ValueError(f"there is a material named {name!r} already")
                eps_r, sigma, mu_r, sigma_m = reals(values)
                found[name] = command, Material(eps_r, sigma, mu_r, sigma_m)
                continue
            count, *words = command.words() or ["0"]
            end = 2 * whole(count)
            if not 0 < end < len(words):
                raise ValueError(
                    "it takes a count of poles, a strength and a time for each, and materials"
                )
            poles = list(zip(reals(words[:end:2]), reals(words[1:end:2]), strict=True))
            for name in words[end:]:
                if name not in found:
                    raise ValueError(f"no #material is named {name!r}")
                found[name] = found[name][0], dataclasses.replace(found[name][1], debye=poles)
    return found


def read_waveforms(commands: Iterable[Command]) -> Waveforms:
    found: Waveforms = {}
    for command in commands:
        with command.blamed():
            if command.name == "waveform":
                kind, amplitude, frequency, name = command.words(4)
                new: Waveforms = {name: Waveform(kind, real(frequency), real(amplitude))}
            else:
                name, *options = command.words(1, 3)
                new = _read_excitations(command.file(name), *options)
            for name in new.keys() & found.keys():
                raise ValueError(f"there is a waveform named {name!r} already")
            found |= new
    return found


def _read_excitations(path: Path, kind: str = "linear", fill: str = "0") -> Waveforms:
    """A row of names, and under each a column. The first may be "time"."""
    lines = enumerate(read_text(path).split("\n"), 1)
    rows = [(number, words) for number, line in lines if (words := _fields(line))]
    if not rows or len(set(names := rows[0][1])) < len(names):
        raise ValueError(f"{path} must start with a row of different names")
    table = np.empty((len(names), len(rows) - 1))
    for column, (number, words) in zip(table.T, rows[1:], strict=True):
        try:
            if len(words) != len(names):
                raise ValueError(
                    f"it has {len(words)} values, but line {rows[0][0]} has {len(names)} names"
                )
            column[:] = reals(words)
        except ValueError as error:
            raise ValueError(f"{path}:{number}: {error}") from None
    columns = dict(zip(names, table, strict=True))
    times = columns.pop(names[0]) if names[0].lower() == "time" else None
    kind = {"0": "previous", "1": "linear", "3": "cubic"}.get(kind, kind)
    outside = "extrapolate" if fill.lower() == "extrapolate" else real(fill)
    return {
        name: SampledWaveform(it, times, kind=kind, fill=outside) for name, it in columns.items()
    }


def _fields(line: str) -> list[str]:
    return [it.strip('"') for it in re.split(r"[\s,;]+", line.partition("#")[0]) if it.strip('"')]
