from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

CONNECT_SECONDS = 10


class ArmatureError(Exception):
    """`code` says what went wrong, such as "unreachable", and `details` holds the error's other fields."""

    def __init__(self, code: str, message: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(code, message, details)
        self.code, self.message, self.details = code, message, dict(details or {})

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def error_from(body: Mapping[str, Any]) -> ArmatureError:
    details = dict(body)
    code = details.pop("code", None)
    return ArmatureError(code if isinstance(code, str) else "internal", details.pop("message", ""), details)


def _plain(value: Any) -> Any:
    """For NumPy's arrays and numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not JSON")


def to_json(value: Any, what: str) -> str:
    try:
        return json.dumps(value, allow_nan=False, default=_plain)
    except (TypeError, ValueError) as error:
        raise ArmatureError("invalid_argument", f"{what} cannot be sent: {error}.") from None


class Connection:
    """One endpoint. A call is never sent twice, since it may have moved something."""

    def __init__(self, url: str, secret: str, client: str | None = None) -> None:
        self._parts = urlsplit(url.rstrip("/"))
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise ArmatureError("invalid_argument", f"{url!r} is no address. Give one such as http://127.0.0.1:7311.")
        # http.client would refuse it too, with the secret in its message.
        if not re.fullmatch(r"[!-~]+", secret):
            raise ArmatureError("unauthenticated", "The secret has spaces or other characters in it. Paste it again.")
        self.url, self._secret, self._client = url, secret, client

    @property
    def authorization(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self._secret}"}

    def call(self, tool: str, arguments: Mapping[str, Any], script: str | None = None) -> Any:
        """Pictures come back as fields of bytes. An interrupt drops the connection, which stops the call's motion."""
        params: dict[str, Any] = {"name": tool, "arguments": dict(arguments)}
        ids = {name: value for name, value in (("client", self._client), ("script", script)) if value}
        if ids:
            params["_meta"] = {"armature/memory": {"worlds": [], **ids}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        text = to_json(request, f"An argument of {tool}")
        try:
            with closing(self._post("/mcp", text)) as http:
                body = json.loads(http.getresponse().read())
        except (OSError, HTTPException, ValueError) as error:
            raise self.no_answer(error) from error
        if "result" not in body:
            raise error_from(body.get("error", {}))
        first, *images = body["result"]["content"]
        result = json.loads(first["text"])
        if body["result"].get("isError"):
            raise error_from(result["error"])
        for image in images:
            *path, field = image["_meta"]["armature/field"].split(".")
            holder = result
            for key in path:
                holder = holder[int(key) if key.isdigit() else key]
            holder[field] = base64.b64decode(image["data"])
        return result

    def register_client(self, client: str) -> tuple[Connection, closing[Any]]:
        """Returns a connection and a handle. Its channels close when the handle is closed, or this process ends."""
        return Connection(self.url, self._secret, client), closing(self.hold(f"/client/{client}"))

    def hold(self, path: str) -> HTTPResponse:
        """A request that the host never finishes answering. Its connection ends when the response is closed."""
        try:
            response = self._post(path, "", {"connection": "close"}).getresponse()
            if response.status == 200:
                return response
            with response:
                raise error_from(json.loads(response.read()).get("error", {}))
        except (OSError, HTTPException, ValueError) as error:
            raise self.no_answer(error) from error

    def _post(self, path: str, text: str, more_headers: Mapping[str, str] | None = None) -> HTTPConnection:
        kind = HTTPSConnection if self._parts.scheme == "https" else HTTPConnection
        http = kind(self._parts.netloc, timeout=CONNECT_SECONDS)
        http.connect()
        # A motion takes as long as it takes.
        http.sock.settimeout(None)
        headers = {
            **self.authorization,
            "content-type": "application/json",
            "mcp-protocol-version": "2025-06-18",
            **(more_headers or {}),
        }
        http.request("POST", self._parts.path + path, text.encode(), headers)
        return http

    def no_answer(self, cause: Exception) -> ArmatureError:
        advice = "If no host runs, start one with `armature host`. The call was not sent again."
        return ArmatureError("wrong_state", f"No answer came from {self.url} ({cause}). {advice}")
