"""Language models whose logits are the same on every machine, in any batch."""

from isobit.llm._engine import Engine, EngineInfo, Finish, Request, Sampling, Token
from isobit.llm._weights import Weights

__all__ = ["Engine", "EngineInfo", "Finish", "Request", "Sampling", "Token", "Weights"]
