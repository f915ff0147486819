"""The benchmark's models, and gprMax, tide-GPR and Devito on them.

A peer runs in a process of its own, since its OpenMP runtime binds threads and lets them spin. That
process solves the model once for each line that it reads, and answers with the seconds taken.
"""

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import isobit

SPACING, DT, FREQUENCY, PML = 0.005, 8e-12, 8e8, 10
SOILS = [(4.0, 0.001), (9.0, 0.01), (6.0, 0.005), (12.0, 0.02)]
STENCILS = {2: [1.0], 4: [9 / 8, -1 / 24]}


@dataclass(frozen=True)
class Case:
    """Air over four soils, whose depths differ from one block to the next along x."""

    size: int | tuple[int, ...]  # of every side, or of each
    axes: int
    nt: int
    gradient: bool = False
    order: int = 2

    def __str__(self) -> str:
        return f"{'x'.join(map(str, self.shape))}, order {self.order}, {self.nt} steps"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,) * self.axes if isinstance(self.size, int) else tuple(self.size)

    @property
    def with_layers(self) -> tuple[int, ...]:
        return tuple(size + 2 * PML for size in self.shape)

    @property
    def updates(self) -> int:
        return math.prod(self.with_layers) * self.nt

    def blocks(self) -> Iterator[tuple[int, int, int, int]]:
        """From and to along x, the top along y, and the soil. Later ones overwrite earlier ones."""
        width, height = self.shape[:2]
        for block in range(5):
            for soil in range(len(SOILS)):
                top = height * (32 - 7 * soil - (block * soil) % 3) // 40
                yield width * block // 5, width * (block + 1) // 5, top, soil

    def arguments(self) -> dict[str, Any]:
        eps_r, sigma = np.ones(self.shape, np.float32), np.zeros(self.shape, np.float32)
        for left, right, top, soil in self.blocks():
            eps_r[left:right, :top], sigma[left:right, :top] = SOILS[soil]
        source = np.array(self.shape) * (5, 8, 5)[: self.axes] // 10
        receivers = source + np.outer(np.arange(1, 9) * 2, np.eye(self.axes, dtype=int)[0])
        return {
            "eps_r": eps_r,
            "sigma": sigma,
            "spacing": SPACING,
            "dt": DT,
            "sources": source[None, None],
            "receivers": receivers[None],
            "currents": isobit.wave.ricker(FREQUENCY, self.nt, DT, dtype=np.float32)[None, None],
            "order": self.order,
            "pml": PML,
        }


def tide_traces(arguments: dict[str, Any], threads: int, gradient: bool = False) -> Any:
    """[shots, receivers, nt] from tide-GPR's native code, for Ez. It names its axes z, y, x, and
    takes a dipole's moment where isobit takes its current."""
    import tide
    import torch

    torch.set_num_threads(threads)
    eps_r, sigma = (torch.tensor(arguments[k], requires_grad=gradient) for k in ("eps_r", "sigma"))
    solid = eps_r.ndim == 3
    component = "ex" if solid else "ey"
    experiment = tide.Experiment(
        tide.Acquisition(torch.tensor(arguments["sources"]), torch.tensor(arguments["receivers"])),
        torch.tensor(arguments["currents"] * (arguments["spacing"] if solid else 1)),
        source_component=component,
        receiver_component=component,
    )
    operator = (tide.Maxwell3D if solid else tide.MaxwellTM)(
        tide.Discretization(arguments["spacing"], arguments["dt"], boundary=tide.CPML(PML)),
        experiment,
        execution=tide.ExecutionOptions(fallback=tide.FallbackPolicy.ERROR, n_threads=threads),
    )
    traces = operator(tide.EMModel(eps_r, sigma, torch.ones_like(eps_r))).receiver_data
    if gradient:
        (traces.square().sum() / 2).backward()
    return traces.detach().permute(1, 2, 0).numpy()


def serve_samples(sample: Callable[[], float]) -> None:
    print("\nready", flush=True)
    for _ in sys.stdin:
        print(f"\nseconds {sample()}", flush=True)


def serve(solve: Callable[[], object], reset: Callable[[], object] = lambda: None) -> None:
    def sample() -> float:
        reset()
        start = time.perf_counter()
        solve()
        return time.perf_counter() - start

    serve_samples(sample)


def serve_tide(case: Case, threads: int) -> None:
    arguments = case.arguments()
    tide_traces(Case(40, case.axes, 4).arguments(), threads, case.gradient)  # imports
    serve(lambda: tide_traces(arguments, threads, case.gradient))


def gprmax_input(case: Case, threads: int) -> str:
    """Its PML lies inside the domain, so the domain is that much larger."""
    width, height, depth = (*case.with_layers, 1)[:3]

    def metres(*cells: int) -> str:
        return " ".join(f"{count * SPACING:.4f}" for count in cells)

    def widened(index: int) -> int:
        return 0 if index == 0 else width if index == case.shape[0] else index + PML

    def place(point: Any) -> str:
        return metres(*(*(point + PML), 0)[:3])

    arguments = case.arguments()
    lines = [
        f"#domain: {metres(width, height, depth)}",
        f"#dx_dy_dz: {metres(1, 1, 1)}",
        f"#time_window: {case.nt}",
        f"#omp_threads: {threads}",
        f"#waveform: ricker 1 {FREQUENCY} pulse",
        f"#hertzian_dipole: z {place(arguments['sources'][0, 0])} pulse",
        *(f"#rx: {place(point)}" for point in arguments["receivers"][0]),
        *(f"#material: {eps_r} {sigma} 1 0 soil{i}" for i, (eps_r, sigma) in enumerate(SOILS)),
        *(
            f"#box: {metres(widened(left), 0, 0, widened(right), top + PML, depth)} soil{soil} n"
            for left, right, top, soil in case.blocks()
        ),
    ]
    return "\n".join(lines) + "\n"


def serve_gprmax(case: Case, threads: int) -> None:
    """Times its time loop alone, without the building of the model."""
    import gprMax
    from gprMax.solvers import Solver

    def solve(solver: Any, _: object) -> None:
        serve(lambda: solver._solve(range(case.nt)), solver.updates.grid.reset_fields)
        sys.exit()

    Solver.solve = solve
    Path("model.in").write_text(gprmax_input(case, threads))
    gprMax.run(inputfile="model.in", hide_progress_bars=True, log_level=40)


def devito_step(case: Case) -> list[Any]:
    """The Yee update in place, with two coefficients to a cell, from a random E. The CPML's cells
    are ordinary ones, and there are no sources or receivers."""
    import devito

    grid = devito.Grid(case.with_layers, dtype=np.float32)
    arguments, courant = case.arguments(), 299792458 * DT / SPACING
    eps_r, sigma = (np.pad(arguments[name], PML, "edge") for name in ("eps_r", "sigma"))
    loss = sigma * (DT / (2 * 8.8541878128e-12))
    retain, respond = (devito.Function(name=n, grid=grid, space_order=0) for n in ("ca", "cb"))
    retain.data[:], respond.data[:] = (eps_r - loss) / (eps_r + loss), 1 / (eps_r + loss)

    def field(name: str) -> Any:
        return devito.TimeFunction(
            name=name, grid=grid, space_order=case.order // 2, save=devito.Buffer(1)
        )

    def difference(of: dict[int, Any], c: int, axis: int, ahead: int) -> Any:
        if axis == case.axes:
            return 0
        x, values = grid.dimensions[axis], of[3 - c - axis]
        return sum(
            courant * weight * sign * values.subs(x, x + cells * x.spacing)
            for m, weight in enumerate(STENCILS[case.order])
            for sign, cells in ((1, ahead + m), (-1, ahead - m - 1))
        )

    def curl(of: dict[int, Any], c: int, ahead: int) -> Any:
        return difference(of, c, (c + 1) % 3, ahead) - difference(of, c, (c + 2) % 3, ahead)

    e = {c: field(f"e{c}") for c in range(3) if case.axes == 3 or c == 2}
    h = {c: field(f"h{c}") for c in range(case.axes)}
    for values in e.values():
        values.data[:] = np.random.default_rng(0).random(grid.shape, np.float32)
    new_h = {c: values.forward for c, values in h.items()}
    return [devito.Eq(new_h[c], h[c] - curl(e, c, 1)) for c in h] + [
        devito.Eq(e[c].forward, retain * e[c] + respond * curl(new_h, c, 0)) for c in e
    ]


def serve_devito(case: Case, threads: int) -> None:
    """Times its compiled loops alone, with whichever of these is fastest: padded rows or not, 256
    or 512 bits to a vector, and autotuned blocks or none."""
    import devito

    settings = devito.configuration
    settings["language"] = "openmp" if threads > 1 else "C"
    settings["log-level"] = "PERF"  # below that, it reports no times
    devito.logger.logger.disabled = True
    flags = list(settings["compiler"].cflags)
    widths = (256, 512) if "avx512" in isobit.hardware().isas else (None,)
    runs: list[tuple[Any, dict[str, int]]] = []
    for padded in (False, True):
        settings["autopadding"] = padded
        step = devito_step(case)
        for levels in range(case.axes - 1):
            blocks = None
            for width in widths:
                settings["compiler"].cflags = flags + [f"-mprefer-vector-width={width}"] * bool(
                    width
                )
                options = ("advanced", {"blocklevels": levels})
                operator = devito.Operator(step, name=f"step{len(runs)}", opt=options)
                if blocks is None:
                    tuned = operator.arguments(time_M=99, autotune=("aggressive", "destructive"))
                    blocks = {name: tuned[name] for name in tuned if name.endswith("blk0_size")}
                runs.append((operator, blocks))

    def seconds(run: tuple[Any, dict[str, int]], steps: int) -> float:
        operator, blocks = run
        sections = operator.apply(time_M=steps - 1, **blocks)
        return float(sum(section.time for section in sections.values()))

    trials = [[seconds(run, case.nt // 16 + 1) for run in runs] for _ in range(5)]
    best = runs[np.median(trials, axis=0).argmin()]
    serve_samples(lambda: seconds(best, case.nt))


SERVERS = {"gprMax": serve_gprmax, "tide-GPR": serve_tide, "devito": serve_devito}


@contextlib.contextmanager
def peer(name: str, case: Case, threads: int) -> Iterator[Callable[[], float]]:
    """Gives a function that takes one sample. Between samples the peer's process is stopped."""
    words = [sys.executable, __file__, name, json.dumps(asdict(case)), str(threads)]
    env = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(words, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True) as child,
    ):

        def wait_for(word: str) -> str:
            for line in child.stdout or ():
                if line.startswith(word):
                    child.send_signal(signal.SIGSTOP)
                    return line.removeprefix(word)
            raise RuntimeError(f"{name} ended without an answer")

        def sample() -> float:
            child.send_signal(signal.SIGCONT)
            print(file=child.stdin, flush=True)
            return float(wait_for("seconds"))

        try:
            wait_for("ready")
            yield sample
        finally:
            child.kill()


if __name__ == "__main__":
    SERVERS[sys.argv[1]](Case(**json.loads(sys.argv[2])), int(sys.argv[3]))
