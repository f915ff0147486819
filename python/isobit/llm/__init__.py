"""Language models whose logits are the same on every machine, in any batch."""

from isobit.llm._completion import Generation
from isobit.llm._engine import Engine, EngineInfo, Finish, Request, Sampling, Token
from isobit.llm._model import Model, load
from isobit.llm._weights import Weights

__all__ = [
    "Engine",
    "EngineInfo",
    "Finish",
    "Generation",
    "Model",
    "Request",
    "Sampling",
    "Token",
    "Weights",
    "load",
]
