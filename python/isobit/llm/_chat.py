"""Turns messages into a prompt by a model's Jinja template. Only the template can write a special
token: one that is typed in a message stays text."""

import datetime
import json
import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

from isobit._imports import require
from isobit.llm._tokenizer import Tokenizer

Message = Mapping[str, Any]

# A prompt must not change with the clock. This is the day that Llama 3's templates default to.
_TODAY = "2024-07-26"
# Templates drop a message of an unknown role, or pass the role on, in silence.
_ROLES = "system", "developer", "user", "assistant", "tool"
# It only marks the assistant's text for training.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")

# No text has these digits by chance, no filter changes them, and no result depends on them.
_SECRET = f"{secrets.randbits(128):039}"
_HIDDEN = re.compile(_SECRET + r"(\d{7})")


def _hidden(value: Any, characters: re.Pattern[str]) -> Any:
    """With the matching characters of all its strings replaced by codes."""
    if isinstance(value, str):
        return characters.sub(lambda it: f"{_SECRET}{ord(it[0]):07}", value)
    if isinstance(value, Mapping):
        return {_hidden(key, characters): _hidden(it, characters) for key, it in value.items()}
    if isinstance(value, list | tuple):
        return [_hidden(it, characters) for it in value]
    return value


def _revealed(text: str) -> str:
    return _HIDDEN.sub(lambda it: chr(int(it[1])), text)


def _alias(special: str) -> str:
    return f"\0{_SECRET}{special}\0"


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes HTML, which templates do not expect."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _compile(source: str) -> Any:
    sandbox = require("jinja2.sandbox", "llm").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"], sandbox.globals["raise_exception"] = _to_json, _refuse
    del sandbox.filters["random"], sandbox.globals["lipsum"]
    source = _GENERATION_TAG.sub(lambda it: it[1] + ("endif" if it[2] else "if 1") + it[3], source)
    try:
        return sandbox.from_string(source)
    except require("jinja2", "llm").TemplateError as error:
        raise ValueError(f"the chat template is not valid: {error}") from None


def _checked(message: Message, roles: Collection[str]) -> Message:
    """With content that is given in parts joined."""
    if not isinstance(message, Mapping) or not {"role", "content"} <= message.keys():
        raise ValueError("each message must have a 'role' and a 'content'")
    if not isinstance(message["role"], str) or message["role"] not in roles:
        raise ValueError(
            f"the role {message['role']!r} is not one of {', '.join(_ROLES)}, and the chat "
            "template does not name it"
        )
    content = message["content"]
    if isinstance(content, list) and all(
        isinstance(it, Mapping) and it.get("type") == "text" for it in content
    ):
        content = "".join(it["text"] for it in content)
    if not isinstance(content, str):
        raise ValueError("a message's content must be text")
    return {**message, "content": content}


class ChatTemplate:
    def __init__(self, tokenizer: Tokenizer) -> None:
        if not tokenizer.chat_template:
            raise ValueError("the model has no chat template, so it takes plain prompts only")
        self._tokenizer, self._template = tokenizer, _compile(tokenizer.chat_template)
        self._roles = {*_ROLES, *re.findall(r"""['"](\w+)['"]""", tokenizer.chat_template)}
        specials = sorted(tokenizer.specials.values(), key=len, reverse=True)
        any_special = "|".join(map(re.escape, specials)) or "(?!)"
        any_initial = "|".join(sorted({re.escape(it[0]) for it in specials})) or "(?!)"
        self._special = re.compile(any_special)
        self._initial = re.compile(any_initial)
        self._start = re.compile(f"(?={any_initial})(?={any_special}).", re.DOTALL)
        self._aliased: tuple[Any, dict[int, int]] | None = None

    def _render(self, variables: Mapping[str, Any]) -> str:
        try:
            today = datetime.date.fromisoformat(variables.get("today", _TODAY))
            given = {"add_generation_prompt": True, "tools": None, "documents": None, **variables}
            return str(
                self._template.render(given | self._tokenizer.names, strftime_now=today.strftime)
            )
        except Exception as error:  # a template is a program, and can fail in any way
            raise ValueError(f"the chat template failed: {_revealed(str(error))}") from None

    def _alias_tokenizer(self) -> tuple[Any, dict[int, int]]:
        """A copy that knows the special tokens only by aliases, and its added tokens' true ids."""
        if self._aliased is None:
            backend = self._tokenizer.backend
            description = json.loads(backend.to_str())
            for added in description["added_tokens"]:
                if added["id"] in self._tokenizer.specials:
                    added.update(content=_alias(added["content"]), normalized=False)
            copy = backend.from_str(json.dumps(description))
            ids = {copy.token_to_id(it["content"]): it["id"] for it in description["added_tokens"]}
            self._aliased = copy, ids
        return self._aliased

    def encode(self, messages: Sequence[Message], options: Mapping[str, Any]) -> list[int]:
        """The prompt for the assistant's next turn. `options` are variables for the template."""
        variables = {**options, "messages": [_checked(it, self._roles) for it in messages]}
        text = self._render(_hidden(variables, self._start))
        # A template that joins or edits messages can build a special token from parts. Hiding
        # every character that starts one stops that, but also hides tags that templates look for.
        strict = self._render(_hidden(variables, self._initial))
        if len(self._special.findall(text)) > len(self._special.findall(strict)):
            text = strict
        if _SECRET not in text:
            return self._tokenizer.encode(text, framed=False)
        backend, true_ids = self._alias_tokenizer()
        text = _revealed(self._special.sub(lambda it: _alias(it[0]), text))
        text.encode()  # which names a lone surrogate
        ids = backend.encode(text, add_special_tokens=False).ids
        return [true_ids.get(it, it) for it in ids]
