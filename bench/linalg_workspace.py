"""The workspace of the drop-in's LAPACK routines in f64, beside LAPACK's. See docs/linalg.md.

Each side makes one call, on one thread of a new process that never gives memory back. It is
charged the pages that the call adds, with the buffers of its products. OpenBLAS is also charged
the work arrays that its query asks for. It needs Linux and glibc."""

import argparse
import ctypes
import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from children import THREAD_VARIABLES
from measure import report_target

from isobit._library import get_library_path

# A routine's arguments before `info`. A capital is an option, and a digit an integer.
SVD = "m n a m s u m vt k work lwork"
SYSTEM = "m n 1 a m b longer"
SQUARE = {
    "gesv": "n 1 a n indices b n",
    "getri": "n a n indices work lwork",
    "potrf": "L n a n",
    "sysv": "L n 1 a n indices b n work lwork",
    "syevd": "V L n a n s work lwork iwork liwork",
    "syev": "V L n a n s work lwork",
    "syevr": "V A L n a n zero zero 1 1 zero rank s u n indices work lwork iwork liwork",
    "geev": "N V n a n s b u 1 vt n work lwork",
}
ANY_SHAPE = {
    "geqrf": "m n a m s work lwork",
    "geqp3": "m n a m unpivoted s work lwork",
    "gels": f"N {SYSTEM} work lwork",
    "gelsd": f"{SYSTEM} s rcond rank work lwork iwork",
    "gelsd deficient": f"{SYSTEM} s rcond rank work lwork iwork",
    "gelss": f"{SYSTEM} s rcond rank work lwork",
    **{f"gesdd {job}": f"{job} {SVD} iwork" for job in "NSO"},
    **{f"gesvd {jobs}": f"{jobs[0]} {jobs[1]} {SVD}" for jobs in ("SS", "SN", "OS")},
}
ROUTINES = SQUARE | ANY_SHAPE
ASPECT = 3  # of a tall or a wide matrix
MOST = 2
PR_SET_THP_DISABLE, M_TRIM_THRESHOLD, M_MMAP_MAX = 41, -1, -4


def operands_of(name: str, m: int, n: int) -> dict[str, Any]:
    k, longer = min(m, n), max(m, n)
    a = np.asfortranarray(np.random.default_rng(n).standard_normal((m, n)))
    if name == "potrf":
        a += 3 * n * np.eye(n)
    if name.endswith("deficient"):
        a[-1] = a[0]
        a[:, -1] = a[:, 0]
    integers = {"m": m, "n": n, "k": k, "longer": longer, "1": 1, "rank": 0, "info": 0}
    lengths = {"s": k, "b": longer, "u": m * k, "vt": k * n, "work": 1}
    return {
        **{key: np.array([value], np.int32) for key, value in integers.items()},
        **{key: np.ones(length) for key, length in lengths.items()},
        **{key: np.array([-1], np.int32) for key in ("lwork", "liwork")},
        **{key: np.array([ord(key)], np.uint8) for key in "ALNOSV"},
        "a": a,
        "zero": np.zeros(1),
        "rcond": np.array([1e-10]),
        "indices": np.arange(1, 2 * n + 1, dtype=np.int32),
        "unpivoted": np.full(n, 0, np.int32),
        "iwork": np.full(1, 8 * k, np.int32),  # gesdd's length, which its query does not give
    }


def resident_bytes() -> int:
    found = re.findall(r"Anonymous: +(\d+)", Path("/proc/self/smaps_rollup").read_text())
    return 1024 * int(found[0])


def workspace_of(library: Path, prefix: str, name: str, m: int, n: int) -> tuple[int, int]:
    """The bytes of the work arrays, and those that the call adds."""
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
    libc.mallopt(M_MMAP_MAX, 0), libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    routine = ctypes.CDLL(str(library))[f"{prefix}d{name.split()[0]}_"]
    words, given = [*ROUTINES[name].split(), "info"], operands_of(name, m, n)

    def call() -> None:
        lengths = [ctypes.c_size_t(1) for it in words if it.isupper()]
        routine(*(ctypes.c_void_p(given[it].ctypes.data) for it in words), *lengths)
        if given["info"][0]:
            raise RuntimeError(f"{name} of {m} x {n} gave info {given['info'][0]}")

    arrays = [it for it in ("work", "iwork") if it in words]
    if arrays:
        call()
    for it in arrays:
        given[f"l{it}"][0] = length = int(given[it][0])
        given[it] = np.ones(length, given[it].dtype)
    libc.malloc_trim(0)
    before = resident_bytes()
    call()
    return sum(given[it].nbytes for it in arrays), resident_bytes() - before


def measure(*case: Any) -> tuple[int, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(workspace_of, *case).result()


def scipys_openblas() -> Path:
    scipy = find_spec("scipy")
    assert scipy and scipy.origin, "this needs SciPy"
    return next((Path(scipy.origin).parents[1] / "scipy.libs").glob("libscipy_openblas*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routines", nargs="+", choices=ROUTINES, default=list(ROUTINES))
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 600], help="shorter sides")
    options = parser.parse_args()
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    dropin, worst = get_library_path().with_name("libisobit_blas.so.0"), 0.0
    print("KiB: ours, LAPACK's work arrays + OpenBLAS's buffers, and the ratio")
    for name in options.routines:
        for k in options.sizes:
            for m, n in [(k, k)] + [(ASPECT * k, k), (k, ASPECT * k)] * (name in ANY_SHAPE):
                own = measure(dropin, "", name, m, n)[1]
                arrays, buffers = measure(scipys_openblas(), "scipy_", name, m, n)
                ratio = own / (arrays + buffers)
                worst = max(worst, ratio)
                sizes = f"{own >> 10:7} {arrays >> 10:7} + {buffers >> 10:5}"
                print(f"{name:16}{m:5} x {n:5} {sizes} {ratio:6.2f}", flush=True)
    report_target("the largest ratio", worst, MOST, at_most=True)


if __name__ == "__main__":
    main()
