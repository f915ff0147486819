"""The benchmark's models, and gprMax and tide-GPR on them.

A peer runs in a process of its own, since its OpenMP runtime binds threads and lets them spin. That
process solves the model once for each line that it reads, and answers with the seconds taken.
"""

import contextlib
import json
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


@dataclass(frozen=True)
class Case:
    """Air over four soils, whose depths differ from one block to the next along x."""

    size: int
    axes: int
    nt: int
    gradient: bool = False

    @property
    def updates(self) -> int:
        return int((self.size + 2 * PML) ** self.axes * self.nt)

    def blocks(self) -> Iterator[tuple[int, int, int, int]]:
        """From and to along x, the top along y, and the soil. Later ones overwrite earlier ones."""
        for block in range(5):
            for soil in range(len(SOILS)):
                top = self.size * (32 - 7 * soil - (block * soil) % 3) // 40
                yield self.size * block // 5, self.size * (block + 1) // 5, top, soil

    def arguments(self) -> dict[str, Any]:
        shape = (self.size,) * self.axes
        eps_r, sigma = np.ones(shape, np.float32), np.zeros(shape, np.float32)
        for left, right, top, soil in self.blocks():
            eps_r[left:right, :top], sigma[left:right, :top] = SOILS[soil]
        source = np.array([self.size // 2, self.size * 4 // 5, self.size // 2])[: self.axes]
        receivers = source + np.outer(np.arange(1, 9) * 2, np.eye(self.axes, dtype=int)[0])
        return {
            "eps_r": eps_r,
            "sigma": sigma,
            "spacing": SPACING,
            "dt": DT,
            "sources": source[None, None],
            "receivers": receivers[None],
            "currents": isobit.wave.ricker(FREQUENCY, self.nt, DT, dtype=np.float32)[None, None],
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


def serve(solve: Callable[[], object], reset: Callable[[], object] = lambda: None) -> None:
    print("\nready", flush=True)
    for _ in sys.stdin:
        reset()
        start = time.perf_counter()
        solve()
        print(f"\nseconds {time.perf_counter() - start}", flush=True)


def serve_tide(case: Case, threads: int) -> None:
    arguments = case.arguments()
    tide_traces(Case(40, case.axes, 4).arguments(), threads, case.gradient)  # imports
    serve(lambda: tide_traces(arguments, threads, case.gradient))


def gprmax_input(case: Case, threads: int) -> str:
    """Its PML lies inside the domain, so the domain is that much larger."""
    full = case.size + 2 * PML

    def metres(*cells: int) -> str:
        return " ".join(f"{count * SPACING:.4f}" for count in cells)

    def widened(index: int) -> int:
        return 0 if index == 0 else full if index == case.size else index + PML

    def place(point: Any) -> str:
        return metres(*(*(point + PML), 0)[:3])

    depth, arguments = full if case.axes == 3 else 1, case.arguments()
    lines = [
        f"#domain: {metres(full, full, depth)}",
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


SERVERS = {"gprMax": serve_gprmax, "tide-GPR": serve_tide}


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
