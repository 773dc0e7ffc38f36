"""Keeps a connection to the host open while this process lives. When it ends, the host closes the script's worlds."""

from __future__ import annotations

import os
import threading
import time
import uuid
from collections.abc import Callable, Hashable
from contextlib import closing, suppress
from http.client import HTTPException, HTTPResponse

from .connection import ArmatureError, Connection

RECONNECT_SECONDS = 1
#: The tools that may launch a world.
LAUNCHING = frozenset({"launch", "launch_embodiment", "create_thread"})


class _Presence:
    def __init__(self, endpoint: Callable[[], Connection]) -> None:
        self.id = uuid.uuid4().hex
        self._endpoint = endpoint
        self._response: HTTPResponse | None = self._connect()
        self.thread = threading.Thread(target=self._stay_connected, name="armature-presence", daemon=True)
        self.thread.start()

    def _connect(self) -> HTTPResponse:
        return self._endpoint().hold(f"/script/{self.id}")

    def _stay_connected(self) -> None:
        """Until the host refuses the secret. A restarted host may have another port, so each attempt looks it up."""
        while True:
            if response := self._response:
                with closing(response), suppress(OSError, HTTPException):
                    while response.read(1):
                        pass
            self._response = None
            try:
                self._response = self._connect()
            except (ArmatureError, OSError) as error:
                if isinstance(error, ArmatureError) and error.code == "unauthenticated":
                    return
                time.sleep(RECONNECT_SECONDS)

    def release_in_child(self) -> None:
        """Drops a forked child's copy of the socket. Closing the response would wait for the parent's thread."""
        if self._response and not self._response.isclosed():
            with open(os.devnull) as nothing:
                os.dup2(nothing.fileno(), self._response.fileno())


_presences: dict[Hashable, _Presence] = {}
#: A forked child keeps its parent's, since collecting one would close its response.
_inherited: list[_Presence] = []
_lock = threading.Lock()


def script_at(key: Hashable, endpoint: Callable[[], Connection]) -> str:
    """This process's id at an endpoint. Clients with one `key` share a connection."""
    with _lock:
        if key not in _presences or not _presences[key].thread.is_alive():
            _presences[key] = _Presence(endpoint)
        return _presences[key].id


def _reset_after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    for presence in _presences.values():
        presence.release_in_child()
    _inherited.extend(_presences.values())
    _presences.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
