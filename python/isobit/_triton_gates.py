"""Whether the Triton kernel may run on this machine, for its row of the backend table."""

import os
import sys

from isobit._abi.core import Device, Names, Settings, Switch
from isobit._library import get_function, member

# By device and dtype: why the known answer did not come out, or nothing.
self_checks: dict[tuple[str, str], str] = {}


def settings() -> Settings:
    current = Settings()
    get_function("isobit_get_settings")(current)
    return current


def is_interpreted() -> bool:
    """Whether Triton runs kernels on the host. These are the values that it takes for yes."""
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


def _has_device() -> bool:
    """PyTorch has the last word, but is not imported just to ask."""
    if cuda := getattr(sys.modules.get("torch"), "cuda", None):
        return bool(cuda.is_available()) and sys.modules["torch"].version.cuda is not None
    device = Device()
    for position in range(get_function("isobit_device_count")()):
        get_function("isobit_get_device")(position, device)
        if device.backend == member(Names.BACKEND, "cuda"):
            return True
    return False


def probe() -> dict[str, str]:
    """The failed gates but the library's."""
    switch = settings().cuda
    if switch == Switch.OFF:
        return {"override": "ISOBIT_CUDA is off"}
    failed = {}
    if not is_interpreted() and not _has_device():
        failed["device"] = "there is no NVIDIA GPU that PyTorch can use"
    if switch != Switch.ON:
        failed["unmeasured"] = "the kernel has never been run on a GPU: set ISOBIT_CUDA=on"
    if reason := next(filter(None, list(self_checks.values())), None):
        failed["self-check"] = reason
    return failed
