"""Errors, in OpenAI's form."""

from typing import Any

from fastapi.responses import JSONResponse

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ApiError(Exception):
    def __init__(
        self, status: int, message: str, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        kind = "rate_limit_error" if status == 429 else "invalid_request_error"
        self.body: dict[str, Any] = {
            "error": {
                "message": message,
                "type": "server_error" if status >= 500 else kind,
                "param": param,
                "code": code,
            }
        }

    def response(self) -> Any:
        return JSONResponse(self.body, self.status, _HEADERS.get(self.status))
