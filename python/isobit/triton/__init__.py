"""Pairwise Euclidean distances as a Triton kernel, at envelope fidelity. See docs/triton.md.

Importing this loads neither PyTorch nor Triton, and it works without them.
"""

from isobit.triton._distances import distances, explain, last_run
from isobit.triton._gates import gates

__all__ = ["distances", "explain", "gates", "last_run"]
