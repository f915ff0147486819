"""Distances, neighbourhood graphs and persistent homology.

`distances`, `edges`, `h0` and `rips` give the same bits on every machine. The transformers, the
diagnostics' estimates and the pictures compute in NumPy, outside that contract.
"""

from typing import TYPE_CHECKING, Any

from isobit._imports import load
from isobit.topology._barcode import Barcode, betti_numbers
from isobit.topology._dashboard import dashboard
from isobit.topology._diagnostics import Diagnosis, diagnose
from isobit.topology._graphs import Graph, mapper_graph, neighbourhood_graph
from isobit.topology._inputs import DistanceMatrixWarning
from isobit.topology._pairs import Edges, distances, edges, h0
from isobit.topology._plots import plot_barcode, plot_diagram
from isobit.topology._rips import delay_embedding, rips, rips_batch

if TYPE_CHECKING:
    from isobit.topology._transformers import BettiCurve as BettiCurve
    from isobit.topology._transformers import DiagramSummary as DiagramSummary
    from isobit.topology._transformers import PersistenceImage as PersistenceImage
    from isobit.topology._transformers import PersistenceLandscape as PersistenceLandscape
    from isobit.topology._transformers import RipsDiagrams as RipsDiagrams

__all__ = [
    "Barcode",
    "Diagnosis",
    "DistanceMatrixWarning",
    "Edges",
    "Graph",
    "betti_numbers",
    "dashboard",
    "delay_embedding",
    "diagnose",
    "distances",
    "edges",
    "h0",
    "mapper_graph",
    "neighbourhood_graph",
    "plot_barcode",
    "plot_diagram",
    "rips",
    "rips_batch",
]

# They import scikit-learn, so they load at first use and stay out of `import *`.
_TRANSFORMERS = (
    "BettiCurve",
    "DiagramSummary",
    "PersistenceImage",
    "PersistenceLandscape",
    "RipsDiagrams",
)


def __getattr__(name: str) -> Any:
    if name not in _TRANSFORMERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(load(f"{__name__}._transformers"), name)
