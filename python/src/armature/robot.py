"""A unit as a learning loop sees it: observations and actions by name, in the units of its datasets."""

from __future__ import annotations

import io
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from .channel import Channel
from .connection import ArmatureError
from .stream import Camera, Stream

#: At the start, and after a pause, the arm goes no faster than this share of its speed until it is near its targets.
JOIN_SPEED = 0.25
JOIN_RADIANS = 0.1
PAUSE_SECONDS = 0.5

_log = logging.getLogger(__name__)


def _encode(component: Mapping[str, Any], position: float) -> float:
    lower, upper = component.get("range", (-np.inf, np.inf))
    return float(min(max(component["scale"] * position + component["offset"], lower), upper))


class StreamedRobot:
    """Reads and drives a channel's unit. It arms nothing, and its sockets close with the channel."""

    def __init__(
        self,
        channel: Channel,
        cameras: Sequence[str] | None = None,
        width: int = 640,
        height: int = 480,
        fps: float = 30,
    ) -> None:
        self._stream = Stream(channel)
        ready = self._stream.ready
        self._state, self._action = ready["layout"]["state"], ready["layout"]["action"]
        # LeRobot refuses a slash in a feature's name.
        self.cameras = {
            name.replace("/", "_"): Camera(channel, name, width, height, fps)
            for name in (ready["cameras"] if cameras is None else cameras)
        }
        self.robot_type: str = ready["layout"]["robotType"]
        self.action_features: dict[str, type] = {component["name"]: float for component in self._action}
        self.observation_features: dict[str, Any] = {
            **{component["name"]: float for component in self._state},
            **dict.fromkeys(self.cameras, (height, width, 3)),
        }
        self._sent_at = -np.inf
        self._joining = True
        self._limited: str | None = None

    def get_observation(self) -> dict[str, Any]:
        joints = self._stream.latest()["joints"]
        pictures = {name: np.array(Image.open(io.BytesIO(one.latest()[1]))) for name, one in self.cameras.items()}
        return {**{one["name"]: _encode(one, joints[one["joint"]]) for one in self._state}, **pictures}

    def send_action(self, action: Mapping[str, Any]) -> dict[str, float]:
        """Returns the action, or while the guard holds the arm short of it, the goals that the servos have."""
        if unknown := [name for name in action if name not in self.action_features]:
            known = ", ".join(self.action_features)
            raise ArmatureError("invalid_argument", f"This robot has no {', '.join(unknown)}. It takes: {known}.")
        given = [one for one in self._action if one["name"] in action]
        targets = {one["joint"]: (float(action[one["name"]]) - one["offset"]) / one["scale"] for one in given}
        latest = self._stream.latest()
        goals, limited = latest["goals"], latest.get("limited")
        self._stream.send(targets, self._speed_to(targets, goals))
        if limited and limited != self._limited:
            _log.warning("Armature holds the arm short of its target: %s", limited)
        self._limited = limited
        return {one["name"]: _encode(one, (goals if limited else targets)[one["joint"]]) for one in given}

    def _speed_to(self, targets: Mapping[str, float], goals: Mapping[str, float]) -> float | None:
        limits = {joint["name"]: joint for joint in self._stream.ready["joints"]}
        gaps = [
            abs(np.clip(target, limits[name]["lower"], limits[name]["upper"]) - goals.get(name, target))
            for name, target in targets.items()
            if name in limits and not limits[name].get("isJaw")
        ]
        paused = time.monotonic() - self._sent_at > PAUSE_SECONDS
        self._sent_at = time.monotonic()
        self._joining = (self._joining or paused) and max(gaps, default=0) > JOIN_RADIANS
        return min(JOIN_SPEED, self._stream.ready["maxSpeed"]) if self._joining else None
