"""Records what a release promises, in tests/released/VERSION: its interfaces, and one of each kind
of file that it stores, with what that file holds.

    python tools/record_release.py CHECKOUT FOLDER

CHECKOUT is the release's, after `make all`, and its package must be the one that Python imports.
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
from isobit import quant, topology, wave


def write_interfaces(root: Path, build: Path, folder: Path) -> None:
    python = [line for module in interfaces.MODULES for line in interfaces.python_names(module)]
    for name, lines in {
        "symbols.txt": interfaces.symbols(build),
        "c.txt": interfaces.c_declarations(root),
        "commands.txt": interfaces.commands(build),
        "variables.txt": interfaces.variables(root),
        "python.txt": python,
        "digests.txt": (root / "src" / "verify" / "digests.txt").read_text().splitlines(),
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
    (folder / "contents.json").write_text(json.dumps(contents, default=as_json) + "\n")


if __name__ == "__main__":
    main()
