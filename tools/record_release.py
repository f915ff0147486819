"""Records what a release promises, in tests/released/VERSION: its interfaces, and one of each kind
of file that it stores, with what that file holds.

    python tools/record_release.py CHECKOUT FOLDER

CHECKOUT is the release's, after `make all`, and its package must be the one that `python` imports.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import interfaces
import numpy as np
import torch
from sklearn.pipeline import make_pipeline, make_union

import isobit
import isobit.torch
from isobit import gpr, quant, topology, wave

RADAR_MODEL = """\
#domain: 0.2 0.16 inf
#dx_dy_dz: 0.01 0.01 0.01
#time_window: 1.5e-9
#pml_cells: 4 4 0 4 4 0
#material: 3 0.01 1 0 soil
#add_dispersion_debye: 1 0.5 1e-10 soil
#box: 0 0 0 0.2 0.09 inf soil
#cylinder: 0.1 0.06 0 0.1 0.06 inf 0.015 pec
#waveform: ricker 1 1e9 pulse
#hertzian_dipole: z 0.07 0.1 inf pulse
#rx: 0.11 0.1 inf
#src_steps: 0.01 0 0
#rx_steps: 0.01 0 0
"""


def write_interfaces(root: Path, build: Path, folder: Path) -> None:
    python = [line for module in interfaces.MODULES for line in interfaces.python_names(module)]
    pickled = {line for module in interfaces.MODULES for line in interfaces.pickled_names(module)}
    for name, lines in {
        "symbols.txt": interfaces.symbols(build),
        "c.txt": interfaces.c_declarations(root),
        "commands.txt": interfaces.commands(build),
        "variables.txt": interfaces.variables(root),
        "python.txt": python,
        "pickled_names.txt": sorted(pickled),
        **{name: (root / path).read_text().splitlines() for name, path in interfaces.PINS.items()},
    }.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))


def store_from_the_command(build: Path, folder: Path, cloud: Any) -> None:
    command, stand_ins = build / "bin" / "isobit", str(build / "lib" / "stand_in")
    interfaces.output_of(command, "verify", "--backend=blas", "--report", folder / "verify.json")
    (folder / "info.json").write_text(interfaces.output_of(command, "info", "--json"))
    np.savetxt(folder / "cloud.csv", cloud, "%.3f", delimiter=",")
    interfaces.output_of(command, "rips", folder / "cloud.csv", "-o", folder / "bars.csv")
    with tempfile.TemporaryDirectory() as home:
        gpu = {"LD_LIBRARY_PATH": stand_ins, "ISOBIT_CUDA_PATH": stand_ins}
        places = {"XDG_STATE_HOME": home, "XDG_CACHE_HOME": home}
        subprocess.run([command, "verify", "--record"], env=os.environ | gpu | places, check=True)
        (folder / "records").write_bytes(Path(home, "isobit", "records").read_bytes())


def store_from_whole_jobs(build: Path, folder: Path, image: Any) -> None:
    """Each runs in the folder, so that no result holds a path."""

    def isobit(*words: str) -> None:
        subprocess.run([build / "bin" / "isobit", *words], cwd=folder, check=True)

    np.save(folder / "image.npy", image)
    isobit("cubical", "image.npy", "--pixels", "-o", "image_bars.csv")
    (folder / "radar.in").write_text(RADAR_MODEL)
    isobit("gpr", "radar.in", "-n", "2", "--quiet")
    isobit("exec", "--report", "exec.json", "--", "python", "-c", "import numpy; numpy.exp([.5])")


def store_radar_model(folder: Path) -> dict[str, Any]:
    """Its state has format 2, since the layers lie inside the model."""
    model = gpr.read(folder / "radar.in").model
    (folder / "radar_model.pickle").write_bytes(pickle.dumps(model))
    problem = wave.Problem(**model.arguments())
    state: Any = problem.run(stop=30, keep_state=True).state
    np.save(folder / "radar_state.npy", state)
    return {"radar traces": problem.run().traces[..., 30:]}


def store_image_pipeline(folder: Path, images: Any) -> dict[str, Any]:
    pipeline = make_pipeline(topology.CubicalDiagrams(), topology.DiagramDistances()).fit(images)
    (folder / "image_pipeline.pickle").write_bytes(pickle.dumps(pipeline))
    return {"images": images, "image distances": pipeline.transform(images[:2])}


def store_wave(folder: Path, rng: np.random.Generator) -> dict[str, Any]:
    arguments: dict[str, Any] = {
        "eps_r": rng.uniform(1, 4, (9, 8)).astype(np.float32),
        "spacing": 0.005,
        "dt": 1e-11,
        "pml": 3,
        "sources": [[(4, 4)], [(2, 3)]],
        "receivers": [[(6, 5)], [(1, 1)]],
        "currents": np.tile(wave.ricker(2e9, 80, 1e-11), (2, 1, 1)),
    }
    problem = wave.Problem(**arguments)
    state: Any = problem.run(stop=50, keep_state=True).state
    np.save(folder / "wave_state.npy", state)
    return {"wave arguments": arguments, "wave traces": problem.run().traces[..., 50:]}


def store_quantized(folder: Path, rng: np.random.Generator) -> dict[str, Any]:
    tensor = quant.quantize(rng.standard_normal((3, 64), np.float32))
    layer = isobit.torch.QuantizedLinear(tensor, torch.tensor([1.0, -2.0, 0.5]))
    x = rng.standard_normal((2, 64), np.float32)
    (folder / "tensor.pickle").write_bytes(pickle.dumps(tensor))
    torch.save(layer.state_dict(), folder / "layer_state.pt")
    torch.save(layer, folder / "layer.pt")
    y = layer(torch.tensor(x)).detach().numpy()
    return {"weights": tensor.dequantize(), "layer input": x, "layer output": y}


def store_topology(folder: Path, clouds: Any) -> dict[str, Any]:
    barcode = topology.rips(clouds[0], simplices=True, cocycles=True)
    features = make_union(
        topology.BettiCurve(),
        topology.PersistenceLandscape(),
        topology.PersistenceImage(),
        topology.DiagramSummary(),
    )
    pipeline = make_pipeline(topology.RipsDiagrams(), features).fit(clouds)
    (folder / "barcode.pickle").write_bytes(pickle.dumps(barcode))
    (folder / "pipeline.pickle").write_bytes(pickle.dumps(pipeline))
    return {"barcode": vars(barcode), "clouds": clouds, "features": pipeline.transform(clouds[:2])}


def as_json(value: Any) -> Any:
    return {"dtype": value.dtype.name, "values": value.tolist()}


def main() -> None:
    root, folder = (Path(word).resolve() for word in sys.argv[1:])
    build, rng = root / "build" / "release", np.random.default_rng(0)
    folder.mkdir(parents=True)
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    clouds = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.1, (3, 12, 2))
    write_interfaces(root, build, folder)
    store_from_the_command(build, folder, clouds[0])
    contents = (
        store_wave(folder, rng) | store_quantized(folder, rng) | store_topology(folder, clouds)
    )
    images = rng.integers(0, 9, (3, 5, 6)).astype(np.float32)
    store_from_whole_jobs(build, folder, images[0])
    contents |= store_radar_model(folder) | store_image_pipeline(folder, images)
    (folder / "contents.json").write_text(json.dumps(contents, default=as_json) + "\n")


if __name__ == "__main__":
    main()
