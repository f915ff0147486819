"""The engine, on token ids: requests are added, stepped in batches, and cancelled."""

import ctypes
import dataclasses
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from isobit._abi import model as abi
from isobit._abi.core import Names
from isobit._abi.model import EventKind
from isobit._arrays import F32, choice, converted, integer, number
from isobit._library import calls, get_function, member, release_with
from isobit._settings import long_call
from isobit._types import ArrayLike
from isobit.llm._weights import INT32_POINTER, Weights

_LEAST_FLOAT = 2.0**-149


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a token is drawn, by these steps in order. The defaults switch each off: greedy.

    The repetition penalty counts the prompt, and the other two only the output. The draw is a
    function of the seed, which is taken modulo 2**64, and the token's position.
    """

    repetition_penalty: float = 1.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    logit_bias: Mapping[int, float] = dataclasses.field(default_factory=dict)
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Request:
    """A prompt to score or continue. `score_from` is the first position of the prompt to score: 1
    for all that can be. Generating ends after `max_tokens`, after one of `stop_tokens`, or when the
    context is full."""

    tokens: ArrayLike
    max_tokens: int = 0
    sampling: Sampling = dataclasses.field(default_factory=Sampling)
    stop_tokens: Sequence[int] = ()
    top_logprobs: int = 0
    score_from: int | None = None


@dataclass(frozen=True, slots=True)
class Token:
    """A token that was `generated`, or else scored. Log-probabilities are the model's own, before
    any step of sampling. `top` has the likeliest ids with theirs, in order. `digest` is that of the
    logits behind the request's tokens so far."""

    request: int
    position: int
    id: int
    logprob: float
    top: tuple[tuple[int, float], ...]
    generated: bool
    digest: str


@dataclass(frozen=True, slots=True)
class Finish:
    """A request's last event. `reason` is "length", "stop", or "not_finite" if its logits were
    not. `cached_tokens` of its prompt did not need computing."""

    request: int
    reason: str
    digest: str
    cached_tokens: int


@dataclass(frozen=True)
class EngineInfo:
    """An engine's limits and counts, in tokens but for `requests` and `evictions`."""

    context: int
    cache_tokens: int
    batch_tokens: int
    requests: int
    held_tokens: int
    computed_tokens: int
    reused_tokens: int
    evictions: int


def _event(raw: abi.Event) -> Token | Finish:
    digest = f"{raw.digest:016x}"
    if raw.kind not in (EventKind.SCORED, EventKind.GENERATED):
        return Finish(raw.request, EventKind(raw.kind).name.lower(), digest, raw.cached_tokens)
    count = raw.top_count
    top = tuple(zip(raw.top_tokens[:count], raw.top_logprobs[:count], strict=True))
    generated = raw.kind == EventKind.GENERATED
    return Token(raw.request, raw.position, raw.token, raw.logprob, top, generated, digest)


def _sampling(it: Sampling) -> abi.Sampling:
    """Less the biases. To the library a 0 means "off", so none must come about by rounding."""
    penalty = number(it.repetition_penalty, "repetition_penalty")
    top_p = number(it.top_p, "top_p")
    if not penalty >= _LEAST_FLOAT:
        raise ValueError(f"repetition_penalty is {penalty}, but must be positive")
    return abi.Sampling(
        repetition_penalty=penalty,
        frequency_penalty=number(it.frequency_penalty, "frequency_penalty"),
        presence_penalty=number(it.presence_penalty, "presence_penalty"),
        temperature=number(it.temperature, "temperature"),
        top_k=integer(it.top_k, "top_k", 0),
        top_p=_LEAST_FLOAT if 0 <= top_p < _LEAST_FLOAT else top_p,
        min_p=number(it.min_p, "min_p"),
        seed=integer(it.seed, "seed", -(2**63), 2**64 - 1) % 2**64,
    )


class Engine:
    """Runs requests in shared batches, over a paged cache in which they share prefixes.

    A request's results depend on `fingerprint` and the request alone. `cache_tokens` is the room
    for all requests together, and `batch_tokens` the most that a step computes.

    A server calls `step` in one thread, and `add` and `cancel` in any: those two never wait for
    it. `run` and `logits` do their own stepping, and must not be mixed with such a loop.
    """

    def __init__(
        self,
        weights: Weights,
        cache_type: str = "f16",
        cache_tokens: int | None = None,
        batch_tokens: int | None = None,
    ) -> None:
        self.weights = weights
        self.cache_type: str = choice({"f16": "f16", "f32": "f32"}, cache_type, "cache_type")
        self.fingerprint: str = weights.fingerprint(self.cache_type)
        options = abi.EngineOptions(cache_type=member(Names.PRECISION, self.cache_type))
        if cache_tokens is not None:
            options.cache_tokens = integer(cache_tokens, "cache_tokens", 1)
        if batch_tokens is not None:
            options.batch_tokens = integer(batch_tokens, "batch_tokens", 1, 2**16)
        self._handle = ctypes.c_void_p()
        get_function("isobit_engine_create")(weights._handle, options, self._handle)
        release_with(self, "isobit_engine_free", self._handle)
        self._stepping = threading.RLock()
        self.context: int = self.info().context

    def __reduce__(self) -> NoReturn:
        raise TypeError("an engine cannot be pickled or copied: make another")

    def info(self) -> EngineInfo:
        """The engine's limits and its counts of requests and tokens, as they are now."""
        raw = abi.EngineInfo()
        get_function("isobit_engine_get_info")(self._handle, raw)
        return EngineInfo(*(getattr(raw, it.name) for it in dataclasses.fields(EngineInfo)))

    def add(self, request: Request) -> int:
        """Queues a request, and returns the number that its events will carry."""
        return self._add(request, None)

    def _add(self, request: Request, logits: NDArray[np.float32] | None) -> int:
        tokens = self.weights.checked_tokens(request.tokens, "the prompt")
        stops = self.weights.checked_tokens(list(request.stop_tokens), "stop_tokens")
        biased = self.weights.checked_tokens(list(request.sampling.logit_bias), "logit_bias")
        biases = converted(list(request.sampling.logit_bias.values()), F32, "logit_bias")
        sampling = calls().in_standard_mode(lambda: _sampling(request.sampling))
        sampling.bias_count, sampling.biases = biased.size, biases.ctypes.data
        sampling.bias_tokens = biased.ctypes.data_as(INT32_POINTER)
        first = request.score_from
        prompt = abi.Prompt(
            tokens=tokens.ctypes.data_as(INT32_POINTER),
            length=tokens.size,
            max_tokens=integer(request.max_tokens, "max_tokens", 0),
            score_from=0 if first is None else integer(first, "score_from", 1),
            top_count=integer(request.top_logprobs, "top_logprobs", 0, abi.MAX_TOP_TOKENS),
            sampling=ctypes.pointer(sampling),
            stop_tokens=stops.ctypes.data_as(INT32_POINTER),
            stop_count=stops.size,
            logits=None if logits is None else logits.ctypes.data,
        )
        added = ctypes.c_int64()
        get_function("isobit_engine_add")(self._handle, prompt, added)
        return added.value

    def cancel(self, request: int) -> None:
        """Drops a request, with no `Finish`, and frees its pages. One that is over is no error."""
        get_function("isobit_engine_cancel")(self._handle, integer(request, "request"))

    def step(self) -> list[Token | Finish]:
        """Computes one batch, without the GIL. It may give no event, as amid a long prompt."""
        take, raw = get_function("isobit_engine_next_event"), abi.Event()
        events: list[Token | Finish] = []
        with self._stepping:
            long_call("isobit_engine_step", self._handle)
            take(self._handle, raw)
            while raw.kind:
                events.append(_event(raw))
                take(self._handle, raw)
        return events

    def run(self, requests: Iterable[Request]) -> list[tuple[list[Token], Finish]]:
        """Takes requests to their ends together, and returns each one's events."""
        return self._run(requests, None)

    def _run(
        self, requests: Iterable[Request], logits: NDArray[np.float32] | None
    ) -> list[tuple[list[Token], Finish]]:
        tokens: dict[int, list[Token]] = {}
        ends: dict[int, Finish] = {}
        with self._stepping:
            if self.info().requests:
                raise RuntimeError("the engine has other requests, whose events would be lost")
            try:
                for request in requests:
                    tokens[self._add(request, logits)] = []
                while len(ends) < len(tokens):
                    for event in self.step():
                        if isinstance(event, Finish):
                            ends[event.request] = event
                        else:
                            tokens[event.request].append(event)
            finally:
                for added in sorted(tokens.keys() - ends.keys()):
                    self.cancel(added)
        return [(own, ends[added]) for added, own in tokens.items()]

    def logits(self, tokens: ArrayLike) -> NDArray[np.float32]:
        """A float32 array, whose row i has the logits that follow token i."""
        ids = self.weights.checked_tokens(tokens, "the prompt")
        logits = np.empty((min(ids.size, self.context), self.weights.vocabulary), F32)
        self._run([Request(ids)], logits)
        return logits
