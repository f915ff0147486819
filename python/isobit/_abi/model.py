"""model.h and engine.h"""

import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int32, c_int64, c_uint64, c_void_p
from enum import IntEnum
from typing import Any

from isobit._abi.attention import RotaryScale
from isobit._abi.core import Growable, Status, c_enum, fields

MAX_TOP_TOKENS = 32


class EmbeddingPooling(IntEnum):
    MEAN = 1
    FIRST = 2
    LAST = 3
    NONE = 4


class EventKind(IntEnum):
    NONE = 0
    SCORED = 1
    GENERATED = 2
    LENGTH = 3
    STOP = 4
    NOT_FINITE = 5


class ModelConfig(Growable):
    _fields_ = fields(
        architecture=c_char_p,
        vocabulary=c_int64,
        context=c_int64,
        layers=c_int64,
        width=c_int64,
        inner_width=c_int64,
        heads=c_int64,
        kv_heads=c_int64,
        head_size=c_int64,
        window=c_int64,
        full_layers=c_int64,
        epsilon=c_float,
        nonlinearity=c_enum,
        pooling=c_enum,
        pairing=c_enum,
        rotary=POINTER(RotaryScale),
    )


class ModelTensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("kind", c_enum), ("rank", c_int32), ("shape", c_int64 * 2))


class ModelInfo(Growable):
    _fields_ = fields(
        architecture=c_char_p,
        vocabulary=c_int64,
        context=c_int64,
        layers=c_int64,
        width=c_int64,
        generates=c_int64,
        parameters=c_int64,
        weight_bytes=c_int64,
        fingerprint=c_uint64,
    )


class EmbedArgs(Growable):
    _fields_ = fields(
        count=c_int64,
        lengths=POINTER(c_int64),
        tokens=POINTER(c_int32),
        pooling=c_enum,
        normalize=c_int32,
        embeddings=c_void_p,
    )


class EngineOptions(Growable):
    _fields_ = fields(cache_type=c_enum, batch_tokens=c_int32, cache_tokens=c_int64)


class Sampling(Growable):
    _fields_ = fields(
        repetition_penalty=c_float,
        frequency_penalty=c_float,
        presence_penalty=c_float,
        temperature=c_float,
        bias_count=c_int64,
        bias_tokens=POINTER(c_int32),
        biases=c_void_p,
        top_k=c_int64,
        top_p=c_float,
        min_p=c_float,
        seed=c_uint64,
    )


class Prompt(Growable):
    _fields_ = fields(
        tokens=POINTER(c_int32),
        length=c_int64,
        max_tokens=c_int64,
        score_from=c_int64,
        top_count=c_int64,
        sampling=POINTER(Sampling),
        stop_tokens=POINTER(c_int32),
        stop_count=c_int64,
        logits=c_void_p,
    )


class Event(Growable):
    _fields_ = fields(
        kind=c_enum,
        token=c_int32,
        request=c_int64,
        position=c_int64,
        digest=c_uint64,
        cached_tokens=c_int64,
        logprob=c_float,
        top_count=c_int32,
        top_tokens=c_int32 * MAX_TOP_TOKENS,
        top_logprobs=c_float * MAX_TOP_TOKENS,
    )


class EngineInfo(Growable):
    _fields_ = fields(
        context=c_int64,
        cache_tokens=c_int64,
        batch_tokens=c_int64,
        requests=c_int64,
        held_tokens=c_int64,
        computed_tokens=c_int64,
        reused_tokens=c_int64,
        evictions=c_int64,
    )


_HANDLE = POINTER(c_void_p)
_TENSORS = POINTER(ModelTensor), c_int64

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "isobit_model_open": (Status, c_char_p, c_enum, _HANDLE),
    "isobit_model_free": (None, c_void_p),
    "isobit_model_create": (Status, POINTER(ModelConfig), *_TENSORS, c_enum, _HANDLE),
    "isobit_model_load_tensor": (Status, c_void_p, c_char_p, c_void_p, c_int64),
    "isobit_model_get_info": (Status, c_void_p, POINTER(ModelInfo)),
    "isobit_model_embed": (Status, c_void_p, POINTER(EmbedArgs)),
    "isobit_engine_create": (Status, c_void_p, POINTER(EngineOptions), _HANDLE),
    "isobit_engine_free": (None, c_void_p),
    "isobit_engine_add": (Status, c_void_p, POINTER(Prompt), POINTER(c_int64)),
    "isobit_engine_cancel": (Status, c_void_p, c_int64),
    "isobit_engine_step": (Status, c_void_p),
    "isobit_engine_next_event": (Status, c_void_p, POINTER(Event)),
    "isobit_engine_get_info": (Status, c_void_p, POINTER(EngineInfo)),
}
