"""Other machines, simulated on this one. Each changes one factor, through libraries' variables."""

from __future__ import annotations

import os
import platform
from pathlib import Path
from typing import NamedTuple


class Machine(NamedTuple):
    factor: str
    name: str
    variables: dict[str, str]


THREADS, OPENBLAS, NUMPY = "the thread count", "OpenBLAS's kernels", "NumPy's loops"
LIBM, VENDORS, ISOBIT = "libm", "the kernels of PyTorch, oneDNN or MKL", "isobit's kernels"

# NumPy's names for AVX-512 before and since 2.4. It warns of those that it does not know.
NUMPY_AVX512 = "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR X86_V4"


def cpu_features() -> set[str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return set(next((it for it in lines if it.startswith(("flags", "Features"))), "").split())


def with_threads(count: int) -> Machine:
    names = "ISOBIT_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"
    variables = dict.fromkeys((*names, "NUMBA_NUM_THREADS"), str(count)) | {"MKL_DYNAMIC": "false"}
    return Machine(THREADS, f"{count} thread{'s' * (count > 1)}", variables)


def with_openblas(core: str) -> Machine:
    return Machine(OPENBLAS, f"OpenBLAS for {core}", {"OPENBLAS_CORETYPE": core})


def simulated_machines() -> list[Machine]:
    """None asks for an instruction that this CPU lacks."""
    features, cores = cpu_features(), len(os.sched_getaffinity(0))
    # To enable an empty list switches off all but the baseline, under any version's names.
    baseline = {"NPY_ENABLE_CPU_FEATURES": ",", "NPY_DISABLE_CPU_FEATURES": ""}
    no_avx512 = {"NPY_ENABLE_CPU_FEATURES": "", "NPY_DISABLE_CPU_FEATURES": NUMPY_AVX512}
    no_fma = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4"}
    oldest = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
    oldest["ONEDNN_MAX_CPU_ISA"] = "ADVANCED_SIMD" if "asimd" in features else "SSE41"
    needing = [
        (None, with_threads(1)),
        (None, with_threads(2 if cores == 3 else 3)),
        ("avx2", with_openblas("Haswell")),
        ("avx", with_openblas("Sandybridge")),
        ("sse4_2", with_openblas("Nehalem")),
        ("asimd", with_openblas("ARMV8")),
        ("avx512f", Machine(NUMPY, "NumPy without AVX-512", no_avx512)),
        (None, Machine(NUMPY, "NumPy with its baseline alone", baseline)),
        ("fma", Machine(LIBM, "glibc without FMA", no_fma)),
        (None, Machine(VENDORS, "PyTorch, oneDNN and MKL at their oldest", oldest)),
        ("avx512f", Machine(ISOBIT, "isobit without AVX-512", {"ISOBIT_ISA": "avx2"})),
    ]
    return [machine for feature, machine in needing if not feature or feature in features]


def not_simulated() -> list[str]:
    cores = len(os.sched_getaffinity(0))
    lacks_avx512 = platform.machine() == "x86_64" and "avx512f" not in cpu_features()
    return [
        f"an architecture other than {platform.machine()}, another system, or a GPU",
        f"instructions that this CPU lacks{', such as AVX-512' * lacks_avx512}",
        f"more cores than these {cores}, and other caches",
        "other versions or builds of the program, its libraries and glibc",
        "code that tests the CPU for itself, such as a JIT compiler's",
    ]
