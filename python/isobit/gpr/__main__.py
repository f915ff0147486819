"""`isobit gpr`. The native command checks the arguments, and starts this."""

import argparse
import contextlib
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from isobit import BackendError, LibraryError, gpr, progress, wave
from isobit._errors import in_words
from isobit._imports import require
from isobit.gpr._names import check_inputs_are_spared, output_names, picture_name
from isobit.gpr._plots import draw_model, draw_traces
from isobit.gpr._run import check_scan, memory_needed, write_geometry


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("isobit gpr")
    parser.add_argument("file")
    parser.add_argument("-n", "--traces", type=int, default=1)
    parser.add_argument("--order", type=int, default=2, choices=(2, 4, 6, 8))
    parser.add_argument("--gain", type=float, default=0.0)
    parser.add_argument("--dask", metavar="ADDRESS")
    for flag in ("--plot", "--geometry-only", "--double", "--quiet"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args(words)
    if options.gain and not options.plot:
        parser.error("--gain changes only the picture, so it needs --plot")
    return options


@contextlib.contextmanager
def _progress(shown: bool) -> Iterator[None]:
    """A bar on a terminal. A log gets a line every ten seconds."""
    last = time.monotonic()

    def log(share: float) -> None:
        nonlocal last
        if shown and time.monotonic() - last >= 10:
            last = time.monotonic()
            print(f"{share:.0%} done", file=sys.stderr)

    with wave.progress_bar() if shown and sys.stderr.isatty() else progress(log):
        yield


def _describe(job: gpr.Job, shots: int, dtype: Any) -> str:
    model = job.model
    cells = " x ".join(str(model.shape[a]) for a in sorted(model.axes))
    return (
        f"{job.path}: {cells} cells{f' ({model.mode})' if model.mode else ''}, {model.iterations} "
        "iterations of "
        f"{model.dt:.4g} s, {shots} trace{'s' * (shots > 1)}; up to "
        f"{memory_needed(job, shots, dtype) / 1e6:,.0f} MB of memory"
    )


def _run(options: argparse.Namespace) -> None:
    def say(text: object) -> None:
        if not options.quiet:
            print(text, flush=True)

    for module in ["h5py"] + ["matplotlib"] * options.plot:  # now, and not after the run
        require(module, "gpr")
    job, shots = gpr.read(options.file, order=options.order), options.traces
    dtype = np.float64 if options.double else np.float32
    check_scan(job, shots)
    check_inputs_are_spared(job, output_names(job, 0 if options.geometry_only else shots))
    if options.plot:
        check_inputs_are_spared(job, [picture_name(job, it) for it in ("model", "traces")])
    say(_describe(job, shots, dtype))
    if options.plot:
        say(f"wrote {draw_model(job, shots)}")
    if options.geometry_only:
        for path in write_geometry(job):
            say(f"wrote {path}")
        return
    for doubt in _doubts(job, shots, options.dask):
        warnings.warn(doubt, gpr.InputWarning, stacklevel=1)
    with contextlib.ExitStack() as stack:
        client = options.dask and stack.enter_context(
            require("distributed", "dask").Client(options.dask)
        )
        stack.enter_context(_progress(not options.quiet))
        traces = gpr.run(job, shots, dtype=dtype, executor=client)
    stem = job.folder / job.path.stem
    say(
        f"wrote {stem}.h5"
        if shots == 1
        else f"wrote {stem}1.h5 to {stem.name}{shots}.h5, and {stem.name}_merged.h5"
    )
    if options.plot and job.probes:
        say(f"wrote {draw_traces(job, traces, options.gain)}")


def _doubts(job: gpr.Job, shots: int, cluster: str | None) -> Iterator[str]:
    model = job.model
    if not model.sources:
        yield "the model has no source"
    if not job.probes and not job.snapshots:
        yield "the model has no receiver, and a voltage source's port is not written"
    if shots > 1 and any(model.source_step) and any(it.resistance for it in model.sources):
        yield "#src_steps moves no voltage source, as in gprMax"
    if shots > 1 and not any(model.source_step + model.receiver_step):
        yield "there is no #src_steps or #rx_steps, so all traces are the same"
    if cluster and job.snapshots:
        yield "a model with snapshots runs here, and not on the cluster"


def main(words: list[str]) -> int:
    options = _parse(words)
    warnings.showwarning = lambda message, *_, **__: print(
        f"isobit: warning: {message}", file=sys.stderr
    )
    try:
        _run(options)
    except (ValueError, OSError, MemoryError, ImportError, BackendError, LibraryError) as error:
        print(f"isobit: {in_words(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
