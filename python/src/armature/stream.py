"""The sockets of a channel: targets and observations, and cameras. It needs the extra `stream`."""

from __future__ import annotations

import json
import struct
import threading
import time
from collections.abc import Mapping
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

from .channel import Channel
from .connection import ArmatureError, error_from, to_json

Value = TypeVar("Value")

FIRST_VALUE_SECONDS = 15
#: A value that is older than this is not given as the latest.
MAX_AGE_SECONDS = 2


class _Socket(Generic[Value]):
    """Reads in a thread of its own, and keeps only the newest value."""

    def __init__(self, channel: Channel, path: str) -> None:
        if channel.endpoint is None:
            raise ArmatureError("invalid_argument", "A paired host's unit has no sockets. Use send(stream=…).")
        url = "ws" + channel.endpoint.url.rstrip("/").removeprefix("http") + path
        try:
            self._socket = connect(
                url, additional_headers=channel.endpoint.authorization, compression=None, max_size=None, proxy=None
            )
        except InvalidStatus as error:
            raise error_from(json.loads(error.response.body or b"{}").get("error", {})) from None
        except (OSError, WebSocketException) as error:
            raise channel.endpoint.no_answer(error) from error
        self._changed = threading.Condition()
        self._value: Value | None = None
        self._received_at = 0.0
        self._error: ArmatureError | None = None
        threading.Thread(target=self._read, daemon=True).start()
        channel.resources.callback(self.close)

    def latest(self) -> Value:
        """It waits only for the first. It raises the cause once the socket has ended, as it does at a stop."""
        with self._changed:
            self._changed.wait_for(lambda: self._value is not None or self._error, FIRST_VALUE_SECONDS)
            # After this process was held up, fresh values are about to be read.
            is_fresh = self._changed.wait_for(
                lambda: self._error or time.monotonic() - self._received_at < MAX_AGE_SECONDS, MAX_AGE_SECONDS
            )
            if self._error:
                raise self._error
            if self._value is None or not is_fresh:
                raise ArmatureError("timeout", "The host has gone silent. Check that it still runs.")
            return self._value

    def close(self) -> None:
        self._socket.close()

    def _parse(self, message: dict[str, Any] | bytes) -> Value | None:
        raise NotImplementedError

    def _read(self) -> None:
        error = ArmatureError("wrong_state", "The socket is closed. The arm holds.")
        try:
            for frame in self._socket:
                message = json.loads(frame) if isinstance(frame, str) else frame
                if isinstance(message, dict) and message["type"] == "error":
                    error = error_from(message["error"])
                    break
                with self._changed:
                    self._value, self._received_at = self._parse(message), time.monotonic()
                    self._changed.notify_all()
        except (OSError, WebSocketException):
            pass
        with self._changed:
            self._error = error
            self._changed.notify_all()


class Stream(_Socket[dict[str, Any]]):
    """Sends an armed unit its targets. `latest()` has its `time`, measured `joints`, `goals` and maybe `limited`."""

    #: The unit's `joints` with their limits, its `cameras`, its `maxSpeed`, and the `layout` of its datasets.
    ready: dict[str, Any]

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel, f"/stream/{quote(channel.id)}")
        self.latest()

    def send(self, joints: Mapping[str, Any], speed: float | None = None) -> None:
        """Sets the newest targets, and returns at once. `speed` is a share of top speed."""
        text = to_json({"joints": dict(joints), **({} if speed is None else {"speed": speed})}, "A target")
        self.latest()
        try:
            self._socket.send(text)
        except WebSocketException:
            with self._changed:
                self._changed.wait_for(lambda: self._error, MAX_AGE_SECONDS)
            self.latest()

    def _parse(self, message: Any) -> dict[str, Any] | None:
        if message.pop("type") == "observation":
            return dict(message)
        self.ready = message
        return None


class Camera(_Socket[tuple[float, bytes]]):
    """One of a unit's cameras. `latest()` is a frame's time, on the clock of the observations, and its JPEG."""

    def __init__(self, channel: Channel, name: str, width: int = 640, height: int = 480, fps: float = 30) -> None:
        query = urlencode({"width": width, "height": height, "fps": fps})
        super().__init__(channel, f"/camera/{quote(channel.id)}/{quote(name, safe='')}?{query}")

    def _parse(self, message: Any) -> tuple[float, bytes]:
        return struct.unpack_from("<d", message)[0], bytes(message[8:])
