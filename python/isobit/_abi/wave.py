"""wave.h"""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.core import Growable, Status, c_enum, fields

FEWEST_SUBSTEPS = -1


class WaveField(IntEnum):
    EX = 1
    EY = 2
    EZ = 3
    HX = 4
    HY = 5
    HZ = 6


class WaveStorage(IntEnum):
    AUTO = 1
    MEMORY = 2
    CHECKPOINTS = 3
    DISK = 4


class WaveLayer(ctypes.Structure):
    _fields_ = (("width", c_int64), ("sigma", c_double), ("kappa", c_double), ("alpha", c_double))


class WaveProblem(Growable):
    _fields_ = fields(
        precision=c_enum,
        axes=c_int32,
        order=c_int32,
        average=c_int32,
        shape=c_int64 * 3,
        spacing=c_double * 3,
        dt=c_double,
        substeps=c_int64,
        layers=WaveLayer * 6,
        eps_r=c_void_p,
        sigma=c_void_p,
        mu_r=c_void_p,
        conductors=c_void_p,
        poles=c_int64,
        pole_times=c_void_p,
        pole_strengths=c_void_p,
        shots=c_int64,
        sources=c_int64,
        receivers=c_int64,
        nt=c_int64,
        source_points=POINTER(c_int64),
        source_fields=POINTER(c_enum),
        receiver_points=POINTER(c_int64),
        receiver_fields=POINTER(c_enum),
        currents=c_void_p,
        te=c_int32,
        per_component=c_int32,
        layers_inside=c_int64,
        sigma_m=c_void_p,
        source_resistances=c_void_p,
    )


class WaveDetails(Growable):
    _fields_ = fields(
        substeps=c_int64,
        layers=WaveLayer * 6,
        max_step=c_double,
        cells_per_wavelength=c_double,
        advised_cells=c_double,
        state_bytes=c_int64,
        layer_echo=c_double,
        buried_source=c_int64,
    )


class WaveForwardArgs(Growable):
    _fields_ = fields(
        traces=c_void_p,
        start=c_int64,
        stop=c_int64,
        snapshot_count=c_int64,
        snapshot_field_count=c_int64,
        snapshot_samples=POINTER(c_int64),
        snapshot_fields=POINTER(c_enum),
        snapshots=c_void_p,
        initial_state=c_void_p,
        final_state=c_void_p,
        state_bytes=c_int64,
        field_snapshots=POINTER(c_void_p),
    )


class WaveKeeping(Growable):
    _fields_ = fields(
        storage=c_enum,
        bf16=c_int32,
        budget_bytes=c_int64,
        folder=c_char_p,
        on_host=c_int64,
        by_mu_r=c_int32,
        by_pole_strengths=c_int32,
    )


class WaveNeeds(Growable):
    _fields_ = fields(
        storage=c_enum,
        fits=c_int32,
        forward_bytes=c_int64,
        born_bytes=c_int64,
        gradient_bytes=c_int64,
        disk_bytes=c_int64,
        gpu_bytes=c_int64,
    )


class WaveParameters(Growable):
    _fields_ = fields(
        eps_r=c_void_p, sigma=c_void_p, currents=c_void_p, mu_r=c_void_p, pole_strengths=c_void_p
    )


_PARAMETERS = POINTER(WaveParameters)
_PROBLEM, _KEEPING, _NEEDS = POINTER(WaveProblem), POINTER(WaveKeeping), POINTER(WaveNeeds)

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_wave_describe": (Status, _PROBLEM, POINTER(WaveDetails)),
    "isobit_wave_forward": (Status, _PROBLEM, POINTER(WaveForwardArgs)),
    "isobit_wave_estimate": (Status, _PROBLEM, _KEEPING, _NEEDS),
    "isobit_wave_linearize": (Status, _PROBLEM, _KEEPING, c_void_p, _NEEDS, POINTER(c_void_p)),
    "isobit_wave_linearization_free": (None, c_void_p),
    "isobit_wave_backward": (Status, *[c_void_p] * 5),
    "isobit_wave_born": (Status, _PROBLEM, *[c_void_p] * 4),
    "isobit_wave_vjp": (Status, c_void_p, c_void_p, _PARAMETERS),
    "isobit_wave_jvp": (Status, _PROBLEM, _PARAMETERS, c_void_p),
    "isobit_wave_hvp": (Status, _PROBLEM, c_void_p, _PARAMETERS, _PARAMETERS),
    "isobit_wave_ricker": (Status, *[c_double] * 3, c_int64, c_void_p),
}
