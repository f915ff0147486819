"""A completion as a choice of OpenAI's responses: whole, or a chunk at a time."""

import codecs
import itertools
from typing import Any

import numpy as np

from isobit.llm._completion import Completion
from isobit.llm._engine import Token
from isobit.llm._server.bodies import ChatBody, CompletionBody, GenerationBody
from isobit.llm._server.errors import ApiError
from isobit.llm._tokenizer import Tokenizer

Json = dict[str, Any]
_Pieces = list[tuple[Token, str]]


class Choice:
    """`id_prefix`, `whole` and `chunk` name a kind of response."""

    id_prefix: str
    whole: str
    chunk: str

    def __init__(
        self, body: GenerationBody, index: int, completion: Completion, tokenizer: Tokenizer
    ) -> None:
        self.completion, self._index, self._tokenizer = completion, index, tokenizer
        self._gives_ids, self._streams = body.return_token_ids, body.stream
        self.prompt: list[int] = np.asarray(completion.task.request.tokens).tolist()
        self._sent = 0
        self.ended = False

    def _name(self, token: int) -> str:
        data = self._tokenizer.token_bytes(token)
        try:
            return data.decode() or f"token_id:{token}"
        except UnicodeDecodeError:
            return "bytes:" + "".join(f"\\x{it:02x}" for it in data)

    def _content(self, pieces: _Pieces, text: str, first: bool) -> Json:
        raise NotImplementedError

    def news(self) -> Json | None:
        """What has come since the last call, if anything."""
        completion, first = self.completion, self._sent == 0
        over, pieces = completion.over, completion.pieces[self._sent :]
        if completion.error:
            raise ApiError(500, str(completion.error) or type(completion.error).__name__)
        if self.ended or not (over or (pieces and pieces[-1][0].generated)):
            return None
        self._sent += len(pieces)
        self.ended = over
        text = "".join(it for _, it in pieces) + (completion.tail if over else "")
        news = {"index": self._index, "finish_reason": None, **self._content(pieces, text, first)}
        if self._gives_ids:
            news["token_ids"] = [it.id for it, _ in pieces if it.generated]
            news["prompt_token_ids"] = self.prompt if first else None
        if over:
            seed = completion.task.request.sampling.seed
            news |= {"finish_reason": completion.reason, "digest": completion.digest, "seed": seed}
        return news


class TextChoice(Choice):
    id_prefix, whole, chunk = "cmpl", "text_completion", "text_completion"

    def __init__(
        self, body: CompletionBody, index: int, completion: Completion, tokenizer: Tokenizer
    ) -> None:
        super().__init__(body, index, completion, tokenizer)
        self._body, self._given = body, body.prompt[index // body.n]
        self._length = len(self._given) if isinstance(self._given, str) and not body.echo else 0

    def _echo(self) -> tuple[str, list[int]]:
        """The prompt's text, and where its tokens start."""
        if isinstance(self._given, str):
            return self._given, self._tokenizer.offsets(self._given)
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        parts = [decoder.decode(self._tokenizer.token_bytes(it)) for it in self.prompt]
        starts = list(itertools.accumulate(map(len, parts[:-1]), initial=0))
        return "".join(parts) + decoder.decode(b"", final=True), starts

    def _top(self, token: Token) -> dict[str, float]:
        """With the token itself. Of two that have one name, the likelier stands."""
        top: dict[str, float] = {}
        for other, logprob in (*token.top, (token.id, token.logprob)):
            top.setdefault(self._name(other), logprob)
        return top

    def _content(self, pieces: _Pieces, text: str, first: bool) -> Json:
        echo, starts = self._echo() if first and self._body.echo else ("", [])
        unscored = self.prompt[:1] if starts else []
        self._length += len(echo)
        for token, piece in pieces:
            if token.generated:
                starts.append(self._length)
                self._length += len(piece)
        if self._body.logprobs is None:
            return {"text": echo + text, "logprobs": None}
        tokens, nothing = [it for it, _ in pieces], [None] * len(unscored)
        logprobs = {
            "tokens": [self._name(it) for it in (*unscored, *(it.id for it in tokens))],
            "token_logprobs": [*nothing, *(it.logprob for it in tokens)],
            "top_logprobs": [*nothing, *map(self._top, tokens)],
            "text_offset": starts,
        }
        return {"text": echo + text, "logprobs": logprobs}


class ChatChoice(Choice):
    id_prefix, whole, chunk = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(
        self, body: ChatBody, index: int, completion: Completion, tokenizer: Tokenizer
    ) -> None:
        super().__init__(body, index, completion, tokenizer)
        self._gives_logprobs = body.logprobs

    def _entry(self, token: int, logprob: float) -> Json:
        data = list(self._tokenizer.token_bytes(token))
        return {"token": self._name(token), "logprob": logprob, "bytes": data}

    def _content(self, pieces: _Pieces, text: str, first: bool) -> Json:
        message = {"role": "assistant", "content": text} if first else {"content": text}
        entries = (
            self._entry(it.id, it.logprob) | {"top_logprobs": [self._entry(*top) for top in it.top]}
            for it, _ in pieces
        )
        return {
            "delta" if self._streams else "message": message,
            "logprobs": {"content": list(entries)} if self._gives_logprobs else None,
        }
