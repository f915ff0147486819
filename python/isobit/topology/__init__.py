"""Distances, neighbourhood graphs and persistent homology.

Results have the same bits on every machine, but for the diagnostics' estimates and the pictures.
"""

from typing import TYPE_CHECKING, Any

from isobit._imports import load
from isobit.topology._barcode import Barcode, betti_numbers
from isobit.topology._cubical import cubical, cubical_batch
from isobit.topology._dashboard import dashboard
from isobit.topology._diagnostics import Diagnosis, diagnose
from isobit.topology._graphs import Graph, mapper_graph, neighbourhood_graph
from isobit.topology._inputs import DistanceMatrixWarning
from isobit.topology._matching import Matching, bottleneck, diagram_distances, wasserstein
from isobit.topology._neighbours import Neighbours, Subsample, greedy_subsample, nearest
from isobit.topology._pairs import Edges, distances, edges, h0
from isobit.topology._plots import plot_barcode, plot_diagram, plot_mapper, plot_matching
from isobit.topology._rips import delay_embedding, rips, rips_batch

if TYPE_CHECKING:
    from isobit.topology._transformers import BettiCurve as BettiCurve
    from isobit.topology._transformers import CubicalDiagrams as CubicalDiagrams
    from isobit.topology._transformers import DiagramDistances as DiagramDistances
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
    "Matching",
    "Neighbours",
    "Subsample",
    "betti_numbers",
    "bottleneck",
    "cubical",
    "cubical_batch",
    "dashboard",
    "delay_embedding",
    "diagnose",
    "diagram_distances",
    "distances",
    "edges",
    "greedy_subsample",
    "h0",
    "mapper_graph",
    "nearest",
    "neighbourhood_graph",
    "plot_barcode",
    "plot_diagram",
    "plot_mapper",
    "plot_matching",
    "rips",
    "rips_batch",
    "wasserstein",
]

# They import scikit-learn, so they load at first use and stay out of `import *`.
_TRANSFORMERS = (
    "BettiCurve",
    "CubicalDiagrams",
    "DiagramDistances",
    "DiagramSummary",
    "PersistenceImage",
    "PersistenceLandscape",
    "RipsDiagrams",
)


def __getattr__(name: str) -> Any:
    if name not in _TRANSFORMERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(load(f"{__name__}._transformers"), name)
