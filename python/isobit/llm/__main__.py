"""`isobit generate`: one answer, or a chat on a terminal."""

import argparse
import contextlib
import dataclasses
import json
import re
import sys
from typing import Any

from isobit._imports import load
from isobit.llm._command import exit_status, load_model, new_parser, say
from isobit.llm._completion import Generation
from isobit.llm._model import Model, Prompt

_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SAMPLING = {"temperature": float, "top_k": int, "top_p": float, "min_p": float, "seed": int}


def _parse(words: list[str]) -> argparse.Namespace:
    parser = new_parser("generate")
    parser.add_argument("--prompt")
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--json", action="store_true")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system")
    form.add_argument("--raw", action="store_true")
    for name, kind in _SAMPLING.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=argparse.SUPPRESS)
    return parser.parse_args(words)


def _show(text: str) -> None:
    """A model's text does not get to control a terminal."""
    if sys.stdout.isatty():
        text = _TERMINAL_CONTROLS.sub(lambda it: ascii(it[0])[1:-1], text)
    print(text, end="", flush=True)


def _answer(model: Model, prompt: Prompt, options: argparse.Namespace) -> str:
    chosen = {name: it for name, it in vars(options).items() if name in {*_SAMPLING, "max_tokens"}}
    result: Generation
    if options.json:
        result = model.generate(prompt, **chosen)
        print(json.dumps(dataclasses.asdict(result)), flush=True)
        return result.text
    with contextlib.closing(model.stream(prompt, **chosen)) as stream:
        try:
            while True:
                _show(next(stream))
        except StopIteration as end:
            result = end.value
    print(flush=True)
    cut = ", cut short" if result.finish_reason == "length" else ""
    check = f"fingerprint {result.fingerprint}, digest {result.digest}"
    say(f"{len(result.tokens)} tokens{cut}; {check}")
    return result.text


class _Conversation:
    """Without a chat template, or with --raw, each text is continued by itself."""

    def __init__(self, model: Model, options: argparse.Namespace) -> None:
        self._model, self._options = model, options
        self._chats = options.system is not None or (model.has_chat_template and not options.raw)
        self.clear()

    def clear(self) -> None:
        system = self._options.system
        self._messages: list[Any] = (
            [] if system is None else [{"role": "system", "content": system}]
        )

    def answer(self, text: str) -> None:
        """A turn that fails is forgotten."""
        asked = [*self._messages, {"role": "user", "content": text}]
        reply = _answer(self._model, asked if self._chats else text, self._options)
        self._messages = [*asked, {"role": "assistant", "content": reply}]


def _chat(conversation: _Conversation) -> None:
    with contextlib.suppress(ImportError):
        load("readline")  # which gives `input` editing and a history
    say("Ctrl-C stops an answer, /clear forgets the chat, and Ctrl-D or /exit ends it")
    while True:
        try:
            line = input("> ")
            if line.strip() == "/exit":
                return
            if line.strip() == "/clear":
                conversation.clear()
            elif line.strip():
                conversation.answer(line)
        except ValueError as error:
            say(error)
        except KeyboardInterrupt:
            print()
        except EOFError:
            print()
            return


def _run(options: argparse.Namespace) -> None:
    conversation = _Conversation(load_model(options), options)
    if options.prompt is not None:
        conversation.answer(options.prompt)
    elif sys.stdin.isatty():
        _chat(conversation)
    else:
        conversation.answer(sys.stdin.buffer.read().decode("utf-8-sig"))


def main(words: list[str]) -> int:
    options = _parse(words)
    return exit_status(lambda: _run(options))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
