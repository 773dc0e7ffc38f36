"""Serves a function as a policy, over openpi's protocol. It needs the extra `policy`: websockets, msgpack and NumPy."""

from __future__ import annotations

import hmac
import inspect
import logging
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync import server

__all__ = ["serve"]

MAX_OBSERVATION_BYTES = 256 * 2**20

_log = logging.getLogger(__name__)


def _encode(value: Any) -> Any:
    """What MessagePack has no type for goes as an array of numbers. That includes a PyTorch tensor on the CPU."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"A policy's answer cannot hold a {type(value).__name__} of {array.dtype}. Return numbers.")
    if isinstance(value, np.generic):
        return value.item()
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def _decode(fields: dict[Any, Any]) -> Any:
    if b"__ndarray__" in fields:
        # A copy, since the message's own bytes are read-only, and PyTorch warns of that.
        return np.frombuffer(fields[b"data"], fields[b"dtype"]).reshape(fields[b"shape"]).copy()
    return fields[b"data"] if b"__npgeneric__" in fields else fields


def serve(
    policy: Callable[..., Any],
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    api_key: str | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Answers each observation with `policy(observation)`, until it is interrupted. It prints its address first.

    An observation is a dict: `observation.state`, `observation.images.CAMERA` (height x width x 3, uint8), and `prompt`
    if there is one. The policy returns one action, or a row for each coming frame, or a dict with that as `actions`.

    A policy that remembers is given as a class. Each episode gets an instance of its own, which is then called.
    Episodes may overlap, but two calls never do. With `api_key`, only a client that has the key is served.
    """
    turn = threading.Lock()

    def check_key(connection: server.ServerConnection, request: Request) -> Response | None:
        given = "".join(request.headers.get_all("Authorization"))
        if api_key is None or hmac.compare_digest(ascii(given), ascii(f"Api-Key {api_key}")):
            return None
        return connection.respond(HTTPStatus.UNAUTHORIZED, "This policy needs its API key.\n")

    def play(connection: server.ServerConnection) -> None:
        with turn:
            act = policy() if inspect.isclass(policy) else policy
        connection.send(msgpack.packb(dict(metadata or {}), default=_encode))
        for message in connection:
            with turn:
                answer = act(msgpack.unpackb(message, object_hook=_decode))
                if answer is None:
                    raise TypeError("The policy returned None. Return its actions.")
                if not isinstance(answer, Mapping):
                    answer = {"actions": np.atleast_2d(np.asarray(answer))}
                reply = msgpack.packb(dict(answer), default=_encode)
            connection.send(reply)

    def handle(connection: server.ServerConnection) -> None:
        with suppress(ConnectionClosed):
            try:
                play(connection)
            except ConnectionClosed:
                raise
            except Exception:
                _log.exception("The policy failed")
                connection.send(traceback.format_exc())
                connection.close(CloseCode.INTERNAL_ERROR)

    # A browser always sends an origin, so no web page can reach the policy.
    with server.serve(
        handle, host, port, origins=[None], process_request=check_key, compression=None, max_size=MAX_OBSERVATION_BYTES
    ) as listening:
        print(f"Serving a policy at ws://{host}:{listening.socket.getsockname()[1]}", flush=True)
        with suppress(KeyboardInterrupt):
            listening.serve_forever()
