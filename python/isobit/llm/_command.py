"""What `isobit generate` and `isobit serve` share. The native command checks their arguments."""

import argparse
import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

from isobit import BackendError
from isobit._errors import in_words
from isobit._imports import require
from isobit.llm._model import Model, load
from isobit.wave import progress_bar


def new_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"isobit {name}")
    parser.add_argument("model")
    parser.add_argument("--quantize", metavar="Q8_0")
    parser.add_argument("--cache-type", choices=("f16", "f32"), default="f16")
    return parser


def load_model(options: argparse.Namespace, **more: Any) -> Model:
    """With a bar on a terminal."""
    require("tqdm", "llm")
    bar = progress_bar(desc="loading", leave=False)
    with bar if sys.stderr.isatty() else contextlib.nullcontext():
        return load(options.model, options.quantize, cache_type=options.cache_type, **more)


def say(message: object) -> None:
    print(f"isobit: {message}", file=sys.stderr, flush=True)


def exit_status(run: Callable[[], None]) -> int:
    try:
        run()
    except BrokenPipeError:  # the reader has enough; nor must the flush at exit complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (
        ValueError,
        OSError,
        ArithmeticError,
        MemoryError,
        ImportError,
        BackendError,
    ) as error:
        say(in_words(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
