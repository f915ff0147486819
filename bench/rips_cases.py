"""The inputs on which Rips persistence is timed."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

DATA = Path(os.environ.get("ISOBIT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
Call = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    load: Call
    dim: int
    threshold: float = np.inf
    metric: str = "euclidean"


def table(name: str, **options: Any) -> Call:
    return lambda: np.loadtxt(DATA / "rips" / name, np.float32, **options)


def lower(name: str, count: int) -> Any:
    matrix = np.zeros((count, count), np.float32)
    matrix[np.tril_indices(count, -1)] = re.findall(r"[^,\s]+", (DATA / "rips" / name).read_text())
    return matrix + matrix.T


def seeded(shape: str, count: int) -> Any:
    random = np.random.default_rng(0)
    u, v = random.random((2, count)) * 2 * np.pi
    u, ring = np.sort(u), 2 + np.cos(v)  # in order, as a time series would be
    return {
        "circle": np.c_[np.cos(u), np.sin(u)] + random.normal(0, 0.05, (count, 2)),
        "torus": np.c_[ring * np.cos(u), ring * np.sin(u), np.sin(v)],
        "cube": random.random((count, 3)),
        "normal": random.normal(size=(count, 10)),
    }[shape].astype(np.float32)


SHARED = {
    "sphere_3_192": Case(
        partial(lower, "sphere_3_192.lower_distance_matrix", 192), 2, metric="precomputed"
    ),
    "dragon1000": Case(table("dragon1000.txt"), 1),
    "dragon2000": Case(table("dragon2000.txt"), 1),
    "digits": Case(table("digits.csv", delimiter=",", skiprows=1), 1),
    "o3_1024": Case(table("o3_1024.txt"), 3, 1.8),
    "o3_4096": Case(table("o3_4096.txt"), 3, 1.4),
    "celegans": Case(table("celegans.txt"), 2, metric="precomputed"),
    "fractal-r": Case(table("fractal-r.txt"), 2, metric="precomputed"),
    "random16": Case(table("random16.txt"), 7),
}
OTHERS = {
    "circle": Case(partial(seeded, "circle", 600), 1),
    "torus": Case(partial(seeded, "torus", 300), 2),
    "normal": Case(partial(seeded, "normal", 200), 3),
    "cube": Case(partial(seeded, "cube", 20_000), 2, 0.06),
    "wider_cube": Case(partial(seeded, "cube", 20_000), 3, 0.08),
}
CASES = SHARED | OTHERS
