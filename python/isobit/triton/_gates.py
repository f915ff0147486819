"""Whether the kernel may run on this machine."""

from isobit._adapters import ADAPTERS


def gates() -> dict[str, str]:
    """Each gate that fails, with its reason. Empty when the kernel is ready."""
    return ADAPTERS["triton"].failed_gates()
