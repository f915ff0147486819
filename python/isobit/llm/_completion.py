"""Follows requests through an engine, and turns their tokens into text that ends at a stop."""

import codecs
import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from isobit.llm._engine import Engine, Finish, Request, Token
from isobit.llm._tokenizer import Tokenizer


@dataclass(frozen=True)
class Generation:
    """The result of `generate` or `score`.

    `tokens` were generated or scored. They include the one that stopped the text; `text` has no
    special token and no stop string. `logprobs` are the model's own, before any step of sampling,
    and `top_logprobs` has the likeliest ids at each position.

    `finish_reason` is "stop" or "length". Any machine with the same `fingerprint` gets the same
    `digest` of the logits behind `tokens`.
    """

    text: str
    tokens: list[int]
    logprobs: list[float]
    top_logprobs: list[dict[int, float]] = field(repr=False)
    prompt_tokens: list[int] = field(repr=False)
    finish_reason: str
    fingerprint: str
    digest: str


@dataclass(frozen=True)
class Task:
    """A `reply` is a text of its own, and not the prompt's continuation."""

    request: Request
    stop: Sequence[str] = ()
    reply: bool = False


class Completion:
    """A task under way. One thread feeds it while others read: `pieces` only grows, and is whole
    once `over` is set. A piece is a token and the text that it made certain; `tail` follows all."""

    def __init__(self, task: Task, tokenizer: Tokenizer, fingerprint: str) -> None:
        if "" in task.stop:
            raise ValueError("a stop string is empty")
        self.task, self._tokenizer, self._fingerprint = task, tokenizer, fingerprint
        self.pieces: list[tuple[Token, str]] = []
        self.tail, self.reason, self.digest, self.cached_tokens = "", "", "", 0
        self.error: Exception | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._drops_space = task.reply and tokenizer.adds_space

    @property
    def over(self) -> bool:
        return bool(self.reason or self.error)

    def _decode(self, token: int) -> str:
        if token in self._tokenizer.specials or token in self.task.request.stop_tokens:
            return ""
        data = self._tokenizer.token_bytes(token)
        if self._drops_space:
            data, self._drops_space = data.removeprefix(b" "), False
        return self._decoder.decode(data)

    def _stop_start(self, text: str) -> int:
        """Where its longest end begins that more text could make into a stop string."""
        first = max(len(text) - max(map(len, self.task.stop), default=0), 0)
        for at in range(first, len(text)):
            if any(it.startswith(text[at:]) for it in self.task.stop):
                return at
        return len(text)

    def take(self, event: Token | Finish) -> None:
        if isinstance(event, Finish):
            self._finish(event)
        elif not event.generated:
            self.pieces.append((event, ""))
        else:
            text = self.tail + self._decode(event.id)
            stops = [at for it in self.task.stop if (at := text.find(it)) >= 0]
            cut = min(stops) if stops else self._stop_start(text)
            self.pieces.append((event, text[:cut]))
            self.tail = "" if stops else text[cut:]
            if stops:
                self.digest, self.reason = event.digest, "stop"

    def _finish(self, event: Finish) -> None:
        self.tail += self._decoder.decode(b"", final=True)
        self.digest, self.cached_tokens = event.digest, event.cached_tokens
        if event.reason == "not_finite":
            advice = "an f16 cache may have overflowed, so try the cache type f32"
            self.error = FloatingPointError(f"the logits are not finite: {advice}")
        else:
            self.reason = event.reason

    def result(self) -> Generation:
        if self.error:
            raise self.error
        tokens = [token for token, _ in self.pieces]
        return Generation(
            text="".join(text for _, text in self.pieces) + self.tail,
            tokens=[it.id for it in tokens],
            logprobs=[it.logprob for it in tokens],
            top_logprobs=[dict(it.top) for it in tokens],
            prompt_tokens=np.asarray(self.task.request.tokens).tolist(),
            finish_reason=self.reason,
            fingerprint=self._fingerprint,
            digest=self.digest,
        )


class Batcher:
    """Any thread may start tasks, and any may step. A step serves everyone's."""

    def __init__(self, engine: Engine, tokenizer: Tokenizer) -> None:
        self.engine, self._tokenizer = engine, tokenizer
        self._running: dict[int, Completion] = {}
        self._listing, self._stepping = threading.Lock(), threading.Lock()

    @contextlib.contextmanager
    def running(self, tasks: Iterable[Task]) -> Iterator[list[Completion]]:
        """Those that are not over when the block ends are cancelled."""
        started: dict[int, Completion] = {}
        try:
            for task in tasks:
                completion = Completion(task, self._tokenizer, self.engine.fingerprint)
                with self._listing:
                    number = self.engine.add(task.request)
                    started[number] = self._running[number] = completion
            yield list(started.values())
        finally:
            for number in started:
                self._drop(number)

    def _drop(self, number: int) -> None:
        # It takes no lock, as the garbage collector may end a stream at any point.
        if self._running.pop(number, None):
            self.engine.cancel(number)

    def step(self) -> None:
        with self._stepping:
            try:
                for event in self.engine.step():
                    with self._listing:
                        completion = self._running.get(event.request)
                    if completion:
                        completion.take(event)
                        if completion.over:
                            self._drop(event.request)
            except KeyboardInterrupt:  # which may have lost anyone's events
                self.fail_all(RuntimeError("a step that this request shared was interrupted"))
                raise

    def fail_all(self, error: Exception) -> None:
        for number, completion in self._running.copy().items():
            completion.error = error
            self._drop(number)

    def run(self, tasks: Iterable[Task]) -> list[Generation]:
        with self.running(tasks) as completions:
            for completion in completions:
                while not completion.over:
                    self.step()
            return [it.result() for it in completions]
