"""Finds a model's files, and loads those of a Hugging Face folder."""

import ctypes
import errno
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isobit._abi.model import ModelTensor
from isobit._imports import require
from isobit._library import c_name, calls, get_function
from isobit._settings import watcher
from isobit.llm import _hub_models
from isobit.llm._hub_models import Family, read_json

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+\.gguf))?")
_HUB_FILES = ["*.json", "*.jinja", "model*.safetensors", "vocab.txt", "merges.txt"]


def locate(source: str | os.PathLike[str]) -> Path:
    """A file or folder that exists; or else "owner/name" or "owner/name/file.gguf" on the Hugging
    Face hub, which is downloaded into the hub's cache."""
    path = Path(source).expanduser()
    if path.exists():
        return path
    name = _HUB_NAME.fullmatch(source) if isinstance(source, str) else None
    if not name or name[1].endswith(".gguf") or Path(path.parts[0]).is_dir():
        raise FileNotFoundError(errno.ENOENT, "there is no such model file or folder", str(source))
    hub = require("huggingface_hub", "llm")
    if name[2]:
        return Path(hub.hf_hub_download(name[1], name[2]))
    read_json(
        Path(hub.hf_hub_download(name[1], "config.json")), _hub_models.describe
    )  # refuses early
    return Path(hub.snapshot_download(name[1], allow_patterns=_HUB_FILES))


@dataclass(frozen=True)
class _Stored:
    file: Path
    name: str
    dtype: str
    shape: list[int]


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    safetensors = require("safetensors", "llm")
    require("ml_dtypes", "llm")  # which teaches NumPy bfloat16
    try:
        with safetensors.safe_open(file, framework="numpy") as opened:
            yield opened
    except safetensors.SafetensorError as error:
        raise ValueError(f"{file}: {error}") from None


def _weight_files(folder: Path) -> list[Path]:
    index = folder / "model.safetensors.index.json"
    if (folder / "model.safetensors").exists():
        return [folder / "model.safetensors"]
    if index.exists():
        return read_json(
            index, lambda it: sorted({folder / name for name in it["weight_map"].values()})
        )
    raise FileNotFoundError(f"{folder} has no model.safetensors, nor an index of its parts")


def _list_tensors(folder: Path, family: Family) -> dict[str, _Stored]:
    """By GGUF's names."""
    found: dict[str, _Stored] = {}
    for file in _weight_files(folder):
        with _opened(file) as opened:
            names = opened.keys()
            for name in names:
                if (own := family.rename(name)) is None:
                    continue
                part = opened.get_slice(name)
                if own in found:
                    raise ValueError(f"the tensor {name!r} comes twice")
                if part.get_dtype() not in ("F16", "BF16", "F32", "F64"):
                    raise ValueError(f"the tensor {name!r} is {part.get_dtype()}: not supported")
                found[own] = _Stored(file, name, part.get_dtype(), part.get_shape())
    return found


def _declared(name: str, tensor: _Stored) -> ModelTensor:
    kind = ctypes.c_int32()
    get_function("isobit_parse_kind")(tensor.dtype.encode(), kind)
    return ModelTensor(c_name(name), kind, len(tensor.shape), tuple(tensor.shape[:2]))


def _load_tensors(handle: ctypes.c_void_p, tensors: dict[str, _Stored]) -> None:
    """The largest comes first, while the model is still empty. A file is opened for each, since
    the pages that were read stay resident until it is closed."""
    sizes = {name: math.prod(tensor.shape) for name, tensor in tensors.items()}
    done, total = 0, sum(sizes.values())
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        with _opened(tensors[name].file) as opened:
            array = opened.get_tensor(tensors[name].name)
        load = get_function("isobit_model_load_tensor")
        load(handle, c_name(name), array.ctypes.data, array.nbytes)
        del array
        done += sizes[name]
        if watcher.callback:
            watcher.callback(done / total)


def load_folder(folder: Path, quantize: int, handle: ctypes.c_void_p) -> bool:
    """Sets the handle, also if it then fails. Returns whether embeddings have length 1."""
    if not (folder / "config.json").exists():
        raise FileNotFoundError(f"{folder} has no config.json: for GGUF, name the file itself")
    family, config, tied = calls().in_standard_mode(
        lambda: read_json(folder / "config.json", _hub_models.describe)
    )
    normalizes = _hub_models.read_sentence_modules(folder, config)
    tensors = _list_tensors(folder, family)
    if tied:
        tensors.pop("output.weight", None)
    elif "lm_head" in family.modules and "output.weight" not in tensors:
        raise ValueError("the model lacks lm_head.weight, and does not tie it to its embeddings")
    declared = (ModelTensor * len(tensors))(*(_declared(*it) for it in tensors.items()))
    get_function("isobit_model_create")(config, declared, len(declared), quantize, handle)
    _load_tensors(handle, tensors)
    return normalizes
