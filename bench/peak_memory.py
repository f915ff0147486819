"""The peak of this process's memory."""

import ctypes
import re
import resource
import sys
from pathlib import Path


def peak_mib() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def reset_peak() -> float:
    """Gives free memory back first, so that a call cannot hide in it. macOS cannot, and may
    show too little."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return peak_mib()
