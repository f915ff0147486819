"""The routes. Parsing, tokenizing and embedding run in threads, so that streams keep flowing."""

import asyncio
import base64
import contextlib
import dataclasses
import hashlib
import json
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.exceptions import HTTPException

from isobit.llm._completion import Task
from isobit.llm._model import Model
from isobit.llm._server import bodies
from isobit.llm._server.choices import ChatChoice, Choice, Json, TextChoice
from isobit.llm._server.errors import ApiError
from isobit.llm._server.scheduler import Scheduler

_Body = TypeVar("_Body", bound=bodies.Body)
_SAMPLING = (
    "temperature",
    "top_p",
    "min_p",
    "frequency_penalty",
    "presence_penalty",
    "repetition_penalty",
)
_EMBEDDED_AT_ONCE = 32  # and so the most that is computed for a client that has left


def _usage(choices: Sequence[Choice], n: int) -> Json:
    prompt = sum(len(it.prompt) for it in choices[::n])
    made = sum(token.generated for it in choices for token, _ in it.completion.pieces)
    return {"prompt_tokens": prompt, "completion_tokens": made, "total_tokens": prompt + made}


def _event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _check_length(length: int, context: int, param: str) -> None:
    if length > context:
        message = f"{param} has {length} tokens, but the model's context is {context}"
        raise ApiError(400, message, "context_length_exceeded", param)


async def _explain(request: Request, error: Exception) -> Any:
    if isinstance(error, HTTPException):
        path = request.url.path
        hint = "" if path.startswith("/v1/") else ": the base URL ends in /v1"
        error = ApiError(error.status_code, f"{request.method} {path}: {error.detail}{hint}")
    elif not isinstance(error, ApiError):
        error = ApiError(400 if isinstance(error, ValueError) else 500, str(error))
    return error.response()


class Service:
    """`names` are those that the model answers to, with the listed one first. `max_queue` limits
    the sequences that are running or waiting. Make it in the event loop, and close it there."""

    def __init__(self, model: Model, names: Sequence[str], max_queue: int) -> None:
        self._model, self._names, self._max_queue = model, names, max_queue
        self._queued, self._created = 0, int(time.time())
        self._scheduler = Scheduler(model._generator()) if model.weights.generates else None
        self.app = app = FastAPI(openapi_url=None)
        app.get("/status")(self._status)
        app.get("/v1/models")(self._models)
        app.get("/v1/models/{name:path}")(self._one_model)
        app.post("/v1/completions")(self._completions)
        app.post("/v1/chat/completions")(self._chat)
        app.post("/v1/embeddings")(self._embeddings)
        for kind in (ApiError, HTTPException, ValueError, Exception):
            app.add_exception_handler(kind, _explain)

    def close(self) -> None:
        if self._scheduler:
            self._scheduler.close()

    def _check_name(self, name: str | None) -> None:
        if name is not None and name not in self._names:
            message = f"there is no model {name!r}: this server has {self._names[0]!r}"
            raise ApiError(404, message, "model_not_found", "model")

    def _reserve(self, request: Request, count: int) -> None:
        """Takes places in the queue, until the response ends."""

        def release() -> None:
            self._queued -= count

        if self._queued + count > self._max_queue:
            message = f"the queue of {self._max_queue} sequences is full (--max-queue)"
            raise ApiError(429, message, "queue_full")
        self._queued += count
        request.scope["resources"].callback(release)

    async def _admit(self, request: Request, kind: type[_Body]) -> _Body:
        self._reserve(request, 1)
        body = await asyncio.to_thread(bodies.parse, kind, await request.body())
        self._check_name(body.model)
        return body

    async def _status(self) -> Any:
        engine = self._model._generator().engine if self._scheduler else None
        return {"queued": self._queued, **(dataclasses.asdict(engine.info()) if engine else {})}

    async def _models(self) -> Any:
        return {"object": "list", "data": [await self._one_model(self._names[0])]}

    async def _one_model(self, name: str) -> Any:
        self._check_name(name)
        return {
            "id": self._names[0],
            "object": "model",
            "created": self._created,
            "owned_by": "isobit",
            "max_model_len": self._model.context,
            "fingerprint": self._model.fingerprint,
        }

    async def _completions(self, request: Request) -> Any:
        body = await self._admit(request, bodies.CompletionBody)
        options = {
            "max_tokens": body.max_tokens,
            "top_logprobs": body.logprobs or 0,
            "score_from": 1 if body.echo and body.logprobs is not None else None,
        }
        return await self._generate(request, body, body.prompt, options, TextChoice)

    async def _chat(self, request: Request) -> Any:
        body = await self._admit(request, bodies.ChatBody)
        limits = {body.max_tokens, body.max_completion_tokens} - {None}
        if len(limits) > 1:
            raise ApiError(400, "max_tokens and max_completion_tokens differ", param="max_tokens")
        if body.top_logprobs and not body.logprobs:
            raise ApiError(400, "top_logprobs needs logprobs to be true", param="top_logprobs")
        messages = [
            it.model_dump() | ({"role": "system"} if it.role == "developer" else {})
            for it in body.messages
        ]
        options = {
            "max_tokens": limits.pop() if limits else None,
            "top_logprobs": body.top_logprobs,
            "template_options": body.chat_template_kwargs,
        }
        return await self._generate(request, body, [messages], options, ChatChoice)

    def _tasks(self, body: bodies.GenerationBody, prompts: list[Any], options: Json) -> list[Task]:
        """Choice i of a prompt has the seed plus i. One that we choose is exact in a double."""
        seed = secrets.randbits(48) if body.seed is None else body.seed
        options = options | {name: getattr(body, name) for name in _SAMPLING}
        options |= {
            "top_k": max(body.top_k, 0),
            "logit_bias": {int(token): bias for token, bias in body.logit_bias.items()},
            "stop": body.stop,
            "stop_tokens": () if body.ignore_eos else None,
        }
        tasks = []
        for prompt in prompts:
            task = self._model._task(prompt, **options)
            param = "messages" if task.reply else "prompt"
            _check_length(np.asarray(task.request.tokens).size, self._model.context, param)
            for own in range(seed, seed + body.n):
                sampling = dataclasses.replace(task.request.sampling, seed=min(own, own % 2**64))
                seeded = dataclasses.replace(task.request, sampling=sampling)
                tasks.append(dataclasses.replace(task, request=seeded))
        return tasks

    async def _generate(
        self,
        request: Request,
        body: bodies.GenerationBody,
        prompts: list[Any],
        options: Json,
        kind: Callable[..., Choice],
    ) -> Any:
        if (scheduler := self._scheduler) is None:
            raise ApiError(400, "this model only embeds: use /v1/embeddings", param="model")
        if (count := len(prompts) * body.n) > self._max_queue:
            message = f"{count} sequences are more than the queue's {self._max_queue} (--max-queue)"
            raise ApiError(400, message, param="n" if body.n > 1 else "prompt")
        self._reserve(request, count - 1)
        tasks = await asyncio.to_thread(self._tasks, body, prompts, options)
        resources: contextlib.ExitStack = request.scope["resources"]
        completions = resources.enter_context(scheduler.running(tasks))
        choices = [kind(body, *it, self._model._tokenizer) for it in enumerate(completions)]
        head = {
            "id": f"{choices[0].id_prefix}-{secrets.token_hex(12)}",
            "object": choices[0].chunk if body.stream else choices[0].whole,
            "created": int(time.time()),
            "model": self._names[0],
            "system_fingerprint": self._model.fingerprint,
        }
        if body.stream:
            events = _stream(scheduler, body, head, choices)
            return StreamingResponse(events, media_type="text/event-stream")
        for completion in completions:
            while not completion.over:
                await scheduler.next_step().wait()
        return await asyncio.to_thread(
            lambda: JSONResponse(
                head | {"choices": [it.news() for it in choices], "usage": _usage(choices, body.n)}
            )
        )

    async def _embeddings(self, request: Request) -> Any:
        body, weights = await self._admit(request, bodies.EmbeddingBody), self._model.weights
        if body.dimensions not in (None, weights.width):
            message = f"dimensions can only be the model's own {weights.width}"
            raise ApiError(400, message, "unsupported_parameter", "dimensions")
        sequences = await asyncio.to_thread(lambda: list(map(self._model.tokenize, body.input)))
        _check_length(max(map(len, sequences)), self._model.context, "input")
        data: list[Json] = []
        for at in range(0, len(sequences), _EMBEDDED_AT_ONCE):
            for row in await asyncio.to_thread(
                weights.embed, sequences[at : at + _EMBEDDED_AT_ONCE]
            ):
                raw, packed = row.astype("<f4").tobytes(), body.encoding_format == "base64"
                data.append(
                    {
                        "object": "embedding",
                        "index": len(data),
                        "embedding": base64.b64encode(raw).decode() if packed else row.tolist(),
                        "digest": hashlib.sha256(raw).hexdigest()[:16],
                    }
                )
        count = sum(map(len, sequences))
        answer = {
            "object": "list",
            "data": data,
            "model": self._names[0],
            "system_fingerprint": weights.fingerprint(),
            "usage": {"prompt_tokens": count, "total_tokens": count},
        }
        return await asyncio.to_thread(JSONResponse, answer)


async def _stream(
    scheduler: Scheduler, body: bodies.GenerationBody, head: Json, choices: list[Choice]
) -> AsyncIterator[str]:
    try:
        while True:
            stepped = scheduler.next_step()
            for choice in choices:
                if news := choice.news():
                    yield _event(head | {"choices": [news]})
            if all(it.ended for it in choices):
                break
            await stepped.wait()
        if body.stream_options.include_usage:
            yield _event(head | {"choices": [], "usage": _usage(choices, body.n)})
    except ApiError as error:
        yield _event(error.body)
    yield "data: [DONE]\n\n"
