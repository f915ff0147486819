"""Differentiable Maxwell FDTD in 2-D (TM) and 3-D. docs/wave.md is the manual."""

from isobit.wave._extras import plot_bscan, plot_model, progress_bar, ricker
from isobit.wave._gradient import Gradient, Linearization, linearize
from isobit.wave._problem import Problem, Result, simulate
from isobit.wave._storage import Needs, estimate_memory
from isobit.wave._structs import Layer, SamplingWarning

__all__ = [
    "Gradient",
    "Layer",
    "Linearization",
    "Needs",
    "Problem",
    "Result",
    "SamplingWarning",
    "estimate_memory",
    "linearize",
    "plot_bscan",
    "plot_model",
    "progress_bar",
    "ricker",
    "simulate",
]
