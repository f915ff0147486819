"""A model on text: its weights, tokenizer, chat template and engine together."""

import functools
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from isobit import gguf
from isobit._arrays import integer
from isobit._executor import run_tasks, task_count
from isobit._types import ArrayLike
from isobit.llm._chat import ChatTemplate, Message
from isobit.llm._completion import Batcher, Generation, Task
from isobit.llm._engine import Engine, Request, Sampling
from isobit.llm._folder_tokenizer import read_folder_tokenizer
from isobit.llm._gguf_tokenizer import read_gguf_tokenizer
from isobit.llm._weights import Weights

Prompt = str | Sequence[int] | NDArray[np.integer[Any]] | Sequence[Message]
_Result = TypeVar("_Result")
_OPTIONS = (
    "max_tokens",
    *(it.name for it in fields(Sampling)),
    "stop",
    "stop_tokens",
    "top_logprobs",
    "template_options",
)


def _is_chat(prompt: Any) -> bool:
    return isinstance(prompt, list | tuple) and bool(prompt) and isinstance(prompt[0], Mapping)


def _listed(prompts: Any) -> tuple[list[Any], bool]:
    """The prompts, and whether they were one that came by itself."""
    if isinstance(prompts, bytes | Mapping) or not isinstance(prompts, Iterable):
        raise TypeError(
            f"a prompt is text, token ids or a list of messages, not {type(prompts).__name__}"
        )
    if isinstance(prompts, str):
        return [prompts], True
    items = prompts.tolist() if hasattr(prompts, "tolist") else list(prompts)
    alone = bool(items) and isinstance(items[0], int | np.integer | Mapping)
    return [items] if alone else items, alone


@dataclass(frozen=True)
class _Recipe:
    """How another process loads the same model."""

    source: str
    quantize: str | None
    engine_options: tuple[str, int | None, int | None]
    chat_template: str | None
    fingerprint: str


class Model:
    """A language model with its tokenizer, from `load`. Threads may share it, and their requests
    then share batches."""

    def __init__(
        self,
        source: str | os.PathLike[str],
        quantize: str | None,
        engine_options: tuple[str, int | None, int | None],
        chat_template: str | None,
    ) -> None:
        self.weights = weights = Weights(source, quantize)
        if weights.path.is_dir():
            self._tokenizer = read_folder_tokenizer(weights.path)
        else:
            self._tokenizer = read_gguf_tokenizer(gguf.open(weights.path).metadata)
        if chat_template is not None:
            self._tokenizer.chat_template = chat_template
        self._chat: ChatTemplate | None = None
        self._batcher: Batcher | None = None
        self.fingerprint: str = weights.fingerprint()
        self.context: int = weights.context
        if weights.generates:
            engine = Engine(weights, *engine_options)
            self._batcher = Batcher(engine, self._tokenizer)
            self.fingerprint, self.context = engine.fingerprint, engine.context
        local = os.path.expanduser(source)
        name = os.path.abspath(local) if os.path.exists(local) else str(source)
        self._recipe = _Recipe(name, quantize, engine_options, chat_template, self.fingerprint)
        _loaded[os.getpid(), self._recipe] = self

    def __repr__(self) -> str:
        return f"<isobit.llm.Model: {self._recipe.source}, {self.fingerprint}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_once, (self._recipe,)

    @property
    def has_chat_template(self) -> bool:
        """Whether the model can answer a list of messages."""
        return bool(self._tokenizer.chat_template)

    def _generator(self) -> Batcher:
        if self._batcher is None:
            raise ValueError(f"a {self.weights.architecture} model only embeds: it has no logits")
        return self._batcher

    def tokenize(
        self, prompt: Prompt, template_options: Mapping[str, Any] | None = None
    ) -> list[int]:
        """Text gets the ids that the model's own tokenizer gives. Messages go through the chat
        template, with `template_options` as its variables, and special tokens in them stay text."""
        if isinstance(prompt, str):
            return self._tokenizer.encode(prompt)
        given: Any = prompt
        if _is_chat(given):
            self._chat = self._chat or ChatTemplate(self._tokenizer)
            return self._chat.encode(given, template_options or {})
        if isinstance(given, list | tuple) and any(isinstance(it, str) for it in given):
            raise TypeError("this takes one prompt, and not a list of texts")
        ids: list[int] = self.weights.checked_tokens(given, "the prompt").tolist()
        return ids

    def detokenize(self, tokens: ArrayLike) -> str:
        """The text of these ids, with the special tokens spelled out."""
        ids = self.weights.checked_tokens(tokens, "tokens").tolist()
        return str(self._tokenizer.backend.decode(ids, skip_special_tokens=False))

    def logits(self, tokens: Prompt) -> NDArray[np.float32]:
        """A float32 array, whose row i has the logits that follow token i."""
        ids, cache_type = self.tokenize(tokens), self._generator().engine.cache_type
        room = min(max(len(ids), 1), self.context)
        return Engine(self.weights, cache_type, room).logits(ids)

    def _task(
        self,
        prompt: Prompt,
        *,
        max_tokens: int | None = 256,
        stop: str | Sequence[str] = (),
        stop_tokens: Sequence[int] | None = None,
        top_logprobs: int = 0,
        score_from: int | None = None,
        template_options: Mapping[str, Any] | None = None,
        **sampling: Any,
    ) -> Task:
        if unknown := [name for name in sampling if name not in _OPTIONS]:
            raise TypeError(f"there is no option {unknown[0]!r}: choose from {', '.join(_OPTIONS)}")
        stop = (stop,) if isinstance(stop, str) else tuple(stop)
        # A special token adds no text, so only its id can match a stop string.
        ends = [token for token, text in self._tokenizer.specials.items() if text in stop]
        if stop_tokens is None:
            ends, stop_tokens = ends + self._tokenizer.stop_tokens, ()
        stop_tokens = [*stop_tokens, *(it for it in ends if 0 <= it < self.weights.vocabulary)]
        tokens = self.tokenize(prompt, template_options)
        if score_from is not None and 0 < len(tokens) < integer(score_from, "start", 1):
            raise ValueError(f"start is {score_from}, past the prompt's {len(tokens)} tokens")
        request = Request(
            tokens,
            self.context if max_tokens is None else max_tokens,
            Sampling(**sampling),
            stop_tokens,
            top_logprobs,
            score_from,
        )
        return Task(request, stop, _is_chat(prompt))

    def _spread(
        self,
        work: Callable[["Model", Any], _Result],
        items: list[Any],
        executor: Executor | None,
    ) -> list[_Result]:
        """`work(model, some items)`, for runs of them in order."""
        if executor is None or not items:
            return [work(self, items)]
        size = -(-len(items) // task_count(executor))
        parts = [items[at : at + size] for at in range(0, len(items), size)]
        results: list[_Result] = []
        inputs = work, self._recipe
        run_tasks(executor, _work, inputs, parts, lambda _, it: results.append(it), in_order=True)
        return results

    def generate(
        self,
        prompt: Any,
        max_tokens: int | None = 256,
        temperature: float = 0.0,
        seed: int | Sequence[int] = 0,
        *,
        executor: Executor | None = None,
        **options: Any,
    ) -> Any:
        """Continues text or token ids, or answers a list of messages, and returns a `Generation`.
        A list of prompts gives a list, each as if it were alone; `seed` may then be a list too.

        `max_tokens=None` goes on to the end of the context. The `options` are the other fields of
        `Sampling`; `stop`, strings that end the text; `stop_tokens`, in place of the model's own;
        `top_logprobs`; and `template_options`."""
        prompts, alone = _listed(prompt)
        seeds = list(seed) if isinstance(seed, Iterable) else [seed] * len(prompts)
        if len(seeds) != len(prompts):
            raise ValueError(f"there are {len(seeds)} seeds for {len(prompts)} prompts")
        options |= {"max_tokens": max_tokens, "temperature": temperature}
        tasks = [
            self._task(it, seed=own, **options) for it, own in zip(prompts, seeds, strict=True)
        ]
        results = [it for part in self._spread(_run, tasks, executor) for it in part]
        return results[0] if alone else results

    def score(
        self,
        prompt: Any,
        start: int = 1,
        *,
        top_logprobs: int = 0,
        executor: Executor | None = None,
    ) -> Any:
        """The log-probabilities of a prompt's tokens from position `start`, with no text. They and
        the digest are those that generating these tokens gives."""
        return self.generate(
            prompt, 0, score_from=start, top_logprobs=top_logprobs, executor=executor
        )

    def stream(self, prompt: Prompt, **options: Any) -> Generator[str, None, Generation]:
        """As `generate` for one prompt, but yields the text as it comes, and then returns the
        result. Closing it cancels the request."""
        batcher, sent = self._generator(), 0
        with batcher.running([self._task(prompt, **options)]) as (completion,):
            over = False
            while not over:
                batcher.step()
                over, pieces = completion.over, completion.pieces[sent:]
                sent += len(pieces)
                if text := "".join(it for _, it in pieces) + (completion.tail if over else ""):
                    yield text
            return completion.result()

    def embed(
        self,
        texts: Any,
        *,
        truncate: int | None = None,
        pooling: str | None = None,
        normalize: bool | None = None,
        executor: Executor | None = None,
    ) -> NDArray[np.float32]:
        """A row for each text or list of ids, whatever the others are; a vector for one by itself.
        A text past the context is an error, unless `truncate` cuts it to that many tokens.
        `pooling` and `normalize` are those of `Weights.embed`."""
        items, alone = _listed(texts)
        limit = None if truncate is None else integer(truncate, "truncate", 1)
        sequences = [
            self._tokenizer.encode(it, limit=limit)
            if isinstance(it, str)
            else self._tokenizer.truncated(self.tokenize(it), limit)
            for it in items
        ]
        work = functools.partial(_embed, pooling=pooling, normalize=normalize)
        rows = np.concatenate(self._spread(work, sequences, executor))
        return rows[0] if alone and (pooling or "").lower() != "none" else rows


def _run(model: Model, tasks: list[Task]) -> list[Generation]:
    return model._generator().run(tasks)


def _embed(model: Model, sequences: list[list[int]], **options: Any) -> NDArray[np.float32]:
    return model.weights.embed(sequences, **options)


# By process, since a forked child must not use an engine that another thread was stepping.
_loaded: weakref.WeakValueDictionary[tuple[int, _Recipe], Model] = weakref.WeakValueDictionary()
_loading: dict[int, threading.Lock] = {}
_kept: list[Model] = []


def _load_once(recipe: _Recipe) -> Model:
    """A worker keeps the last model that it had to load."""
    with _loading.setdefault(os.getpid(), threading.Lock()):
        model = _loaded.get((os.getpid(), recipe))
        if model is None:
            _kept.clear()
            model = Model(
                recipe.source, recipe.quantize, recipe.engine_options, recipe.chat_template
            )
            if model.fingerprint != recipe.fingerprint:
                raise ValueError(
                    f"{recipe.source} has the fingerprint {model.fingerprint} here, "
                    f"but {recipe.fingerprint} where it was first loaded"
                )
            _kept.append(_loaded.setdefault((os.getpid(), recipe), model))
        return model


def _work(inputs: tuple[Callable[[Model, Any], _Result], _Recipe], items: Any) -> _Result:
    work, recipe = inputs
    return work(_load_once(recipe), items)


def load(
    path_or_hub_name: str | os.PathLike[str],
    quantize: str | None = None,
    *,
    cache_type: str = "f16",
    cache_tokens: int | None = None,
    batch_tokens: int | None = None,
    chat_template: str | None = None,
) -> Model:
    """Loads a GGUF file, a Hugging Face folder, or "owner/name" or "owner/name/file.gguf" from the
    hub. `quantize="Q8_0"` is that of `Weights`, and the next three are those of `Engine`.
    `chat_template` is Jinja text to use in place of the model's own."""
    return Model(
        path_or_hub_name, quantize, (cache_type, cache_tokens, batch_tokens), chat_template
    )
