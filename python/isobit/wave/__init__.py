"""Differentiable Maxwell FDTD in 2-D and 3-D. docs/wave.md is the manual."""

from isobit.wave._extras import plot_bscan, plot_model, progress_bar, ricker
from isobit.wave._gradient import Linearization, linearize
from isobit.wave._model import Model
from isobit.wave._parameters import Gradient
from isobit.wave._problem import Problem, Result, simulate
from isobit.wave._storage import Needs, estimate_memory
from isobit.wave._structs import Layer, LayerWarning, SamplingWarning, SourceWarning
from isobit.wave._waveforms import SampledWaveform, Waveform

__all__ = [
    "Gradient",
    "Layer",
    "LayerWarning",
    "Linearization",
    "Model",
    "Needs",
    "Problem",
    "Result",
    "SampledWaveform",
    "SamplingWarning",
    "SourceWarning",
    "Waveform",
    "estimate_memory",
    "linearize",
    "plot_bscan",
    "plot_model",
    "progress_bar",
    "ricker",
    "simulate",
]
