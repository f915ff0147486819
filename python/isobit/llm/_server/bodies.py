"""The bodies of requests. A parameter that is not here is refused, and so is one that is here only
for the value that asks for nothing."""

from typing import Annotated, Any, Literal, TypeVar

import pydantic
import pydantic_core
from pydantic import Field

from isobit._abi.model import MAX_TOP_TOKENS
from isobit.llm._server.errors import ApiError

_MAX_STOPS, _MAX_STOP_LENGTH, _MAX_INPUTS = 64, 256, 2048

_Ids = Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], Field(fail_fast=True)]
_Prompts = Annotated[list[str | _Ids], Field(min_length=1, max_length=_MAX_INPUTS, fail_fast=True)]
_Stop = Annotated[str, Field(min_length=1, max_length=_MAX_STOP_LENGTH)]
_Count = Annotated[int, Field(ge=0, lt=2**63)]
_TopCount = Annotated[int, Field(ge=0, le=MAX_TOP_TOKENS)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Penalty = Annotated[float, Field(ge=-2, le=2)]
_Bias = dict[
    Annotated[str, Field(pattern="^[0-9]{1,9}$")], Annotated[float, Field(ge=-100, le=100)]
]

_ASKS_FOR_NOTHING: dict[str, list[Any]] = {
    "best_of": [1],
    "suffix": [""],
    "tools": [[]],
    "tool_calls": [[]],
    "annotations": [[]],
    "tool_choice": ["none", "auto"],
    "response_format": [{"type": "text"}],
    "modalities": [["text"]],
    "store": [False],
}


def _simplified(given: Any) -> Any:
    """Without what asks for nothing, as null does; and with a list for an item that is alone."""
    if not isinstance(given, dict):
        return given
    kept = {
        key: it
        for key, it in given.items()
        if it is not None and it not in _ASKS_FOR_NOTHING.get(key, [])
    }
    for key in kept.keys() & {"prompt", "input", "stop"}:
        it = kept[key]
        if not isinstance(it, list) or (it and isinstance(it[0], int)):
            kept[key] = [it]
    if isinstance(kept.get("content"), str):
        kept["content"] = [{"type": "text", "text": kept["content"]}]
    return kept


class _Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
    _simplify = pydantic.model_validator(mode="before")(staticmethod(_simplified))


class Body(_Strict):
    model: str | None = None
    user: str | None = None  # a label, which no result depends on


class _StreamOptions(_Strict):
    include_usage: bool = False


class GenerationBody(Body):
    n: Annotated[int, Field(ge=1)] = 1
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] | None = None
    stop: Annotated[list[_Stop], Field(max_length=_MAX_STOPS)] = Field(default_factory=list)
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    temperature: Annotated[float, Field(ge=0)] = 1.0
    top_p: _Share = 1.0
    frequency_penalty: _Penalty = 0.0
    presence_penalty: _Penalty = 0.0
    logit_bias: _Bias = Field(default_factory=dict)
    # The rest are not OpenAI's, and have vLLM's names.
    top_k: Annotated[int, Field(ge=-1, lt=2**31)] = 0
    min_p: _Share = 0.0
    repetition_penalty: Annotated[float, Field(gt=0)] = 1.0
    ignore_eos: bool = False
    return_token_ids: bool = False


class CompletionBody(GenerationBody):
    prompt: _Prompts
    max_tokens: _Count = 16
    logprobs: _TopCount | None = None
    echo: bool = False


class _TextPart(_Strict):
    type: Literal["text"]
    text: str


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[_TextPart], Field(fail_fast=True)]


class ChatBody(GenerationBody):
    messages: Annotated[list[_Message], Field(min_length=1, fail_fast=True)]
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    logprobs: bool = False
    top_logprobs: _TopCount = 0
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)


class EmbeddingBody(Body):
    input: _Prompts
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


_Parsed = TypeVar("_Parsed", bound=Body)


def parse(kind: type[_Parsed], data: bytes) -> _Parsed:
    try:
        parsed: _Parsed = kind.model_validate(pydantic_core.from_json(data, allow_inf_nan=False))
    except pydantic.ValidationError as error:
        fault = max(error.errors(include_input=False), key=lambda it: len(it["loc"]))
        param = ".".join(str(it) for it in fault["loc"] if "[" not in str(it))
        if fault["type"] == "extra_forbidden":
            raise ApiError(
                400, f"{param} is not supported", "unsupported_parameter", param
            ) from None
        if not param:
            raise ApiError(400, "the body must be a JSON object") from None
        raise ApiError(400, f"{param}: {fault['msg']}", "invalid_value", param) from None
    except ValueError as error:
        raise ApiError(400, f"the body is not JSON: {error}") from None
    return parsed
