"""`python extra_jobs.py EXTRA`: what that extra is installed for. It writes in the current folder.

newcomer.sh runs each where pip has installed that extra alone, so each imports only what it needs.
"""

import ctypes
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import isobit
from isobit import topology, wave

EXAMPLES = Path(__file__).parents[1] / "examples"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
CIRCLE = np.c_[np.cos(ANGLES), np.sin(ANGLES)]

TRAINING = """
import torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 2))
optimizer, x = torch.optim.AdamW(model.parameters()), torch.randn(100, 64)
for _ in range(5):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
print(model(x).tolist())
"""


def output_of(*words: str, **variables: str) -> str:
    return subprocess.check_output(words, env=os.environ | variables, text=True)


def survey() -> dict[str, Any]:
    antennas = np.array([[(x, 45)] for x in range(15, 65, 10)])
    return {
        "eps_r": np.full((80, 60), 4, np.float32),
        "spacing": 0.005,
        "dt": 1e-11,
        "sources": antennas,
        "receivers": antennas + np.array([4, 0]),
        "currents": np.tile(wave.ricker(1e9, 300, 1e-11), (len(antennas), 1, 1)),
    }


def topology_job() -> None:
    from sklearn.pipeline import make_pipeline

    features = make_pipeline(topology.RipsDiagrams(), topology.PersistenceImage())
    assert features.fit_transform([CIRCLE, 2 * CIRCLE]).any()
    assert topology.neighbourhood_graph(CIRCLE, k=2).to_sparse().shape == (40, 40)
    topology.plot_diagram(topology.rips(CIRCLE)).figure.savefig("diagram.png")


def wave_job() -> None:
    with wave.progress_bar():
        traces = wave.simulate(**survey())
    assert traces.any()
    wave.plot_bscan(traces[:, 0], 1e-11).figure.savefig("traces.png")


def gpr_job() -> None:
    import h5py

    shutil.copy(EXAMPLES / "crosshole.in", ".")
    output_of("isobit", "gpr", "crosshole.in", "-n", "2", "--plot")
    with h5py.File("crosshole_merged.h5") as file:
        assert file["rxs/rx1/Ez"][:].any()
    assert Path("crosshole_traces.png").exists()


def llm_job() -> None:
    prompt = "The capital of France is"
    text = output_of("isobit", "generate", MODEL, "--raw", "--prompt", prompt, "--max-tokens", "4")
    assert "Paris" in text, text
    words = "isobit", "serve", MODEL, "--host", "127.0.0.1", "--port", "0"
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                if address := re.search(r"http://127\.0\.0\.1:\d+", line):
                    break
                print(line, end="")
            else:
                sys.exit("the server did not start")
            body = json.dumps({"prompt": prompt, "max_tokens": 4, "temperature": 0}).encode()
            request = urllib.request.Request(
                f"{address[0]}/v1/completions", body, {"Content-Type": "application/json"}
            )
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(request, timeout=120) as response:
                assert json.load(response)["choices"][0]["text"].strip() == text.strip()
        finally:
            server.terminate()


def torch_job() -> None:
    import torch

    x = torch.from_numpy(CIRCLE)
    assert (isobit.torch.distances(x).numpy() == topology.distances(CIRCLE)).all()
    words = "isobit", "exec", "--", sys.executable, "-c", TRAINING
    oldest = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE", "ISOBIT_THREADS": "1"}
    assert output_of(*words) == output_of(*words, **oldest)


def triton_job() -> None:
    os.environ.update(TRITON_INTERPRET="1", ISOBIT_CUDA="on")  # in place of a GPU
    import torch

    with isobit.using(fidelity="envelope"):
        lengths = isobit.triton.distances(torch.tensor([[0.0, 0], [3, 4]]), fallback=False)
    assert lengths[0, 1] == 5


def tensorflow_job() -> None:
    import tensorflow as tf

    lengths = tf.function(isobit.tensorflow.distances, autograph=False)(tf.constant(CIRCLE))
    assert (lengths.numpy() == topology.distances(CIRCLE)).all()
    model = tf.keras.Sequential([tf.keras.layers.Dense(8, name="hidden")])
    with isobit.tensorflow.capture(model, ["hidden"]) as activations:
        model(CIRCLE)
    assert activations["hidden"].shape == (40, 8)


def dask_job() -> None:
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        traces = wave.simulate(**survey(), executor=client)
    assert traces.any() and traces.tobytes() == wave.simulate(**survey()).tobytes()


def cuda_job(major: int) -> None:
    """With no GPU, this much: the libraries are where isobit looks for them, and they load."""
    packages = Path(isobit.__file__).parents[1]
    for name, function in ("nvrtc", "nvrtcCompileProgram"), ("cublas", "cublasCreate_v2"):
        (library,) = packages.glob(f"nvidia/*/lib/lib{name}.so.{major}")
        assert hasattr(ctypes.CDLL(str(library)), function)


JOBS: dict[str, Callable[[], None]] = {
    "topology": topology_job,
    "wave": wave_job,
    "gpr": gpr_job,
    "llm": llm_job,
    "dask": dask_job,
    "torch": torch_job,
    "triton": triton_job,
    "tensorflow": tensorflow_job,
    "cuda12": functools.partial(cuda_job, 12),
    "cuda13": functools.partial(cuda_job, 13),
}

if __name__ == "__main__":
    JOBS[sys.argv[1]]()
    print(f"the job of [{sys.argv[1]}] ran")
