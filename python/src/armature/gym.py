"""A Gymnasium environment over any world. It needs the extra `gym`."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from PIL import Image

from .client import CommandAGI
from .connection import ArmatureError
from .tools import DescribeWorld

Observation = dict[str, NDArray[Any]]


def _space_of(values: NDArray[Any]) -> spaces.Box:
    lower, upper = (0.0, 255.0) if values.dtype == np.uint8 else (-np.inf, np.inf)
    return spaces.Box(lower, upper, values.shape, values.dtype.type)


class WorldEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """An action holds a target for each of one robot's actuators, from -1 to 1 across its range.

    An observation holds its `joints`, its `tool` and each loose object as a position and a quaternion, and with a
    `camera`, its `pixels`. `reward` and `terminated` get what describe_world gives.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}

    def __init__(
        self,
        world: str = "simulation/warehouse",
        *,
        reward: Callable[[DescribeWorld], float] = lambda _: 0.0,
        terminated: Callable[[DescribeWorld], bool] = lambda _: False,
        robot_id: str | None = None,
        frame_skip: int = 25,
        camera: str | None = None,
        size: tuple[int, int] = (320, 240),
        render_mode: str | None = None,
        client: CommandAGI | None = None,
    ) -> None:
        self._client = client or CommandAGI()
        self._name, self._reward, self._terminated = world, reward, terminated
        self._frame_skip, self._camera, self._size = frame_skip, camera, size
        self.render_mode = render_mode
        self.world = self._client.launch(world)
        try:
            self._define_spaces(robot_id)
        except BaseException:
            self.close()
            raise

    def _define_spaces(self, robot_id: str | None) -> None:
        robots = self.world.controls()["robots"]
        robot = next((one for one in robots if robot_id in (None, one["id"])), None)
        if robot is None:
            raise ArmatureError("not_found", f"There is no such robot. Choose from: {[one['id'] for one in robots]}.")
        self._robot_id = robot["id"]
        self.actuators = list(robot["actuators"])
        # One with no range of its own gets half a turn each way.
        ranges = [bounds or [-np.pi, np.pi] for bounds in robot["actuators"].values()]
        self._lower, self._upper = np.array(ranges, dtype=float).reshape(-1, 2).T
        self.action_space = spaces.Box(-1, 1, (len(ranges),), np.float32)
        first = self._observe(self.world.describe())
        self.observation_space = spaces.Dict({name: _space_of(values) for name, values in first.items()})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Each episode is a new launch, with the world's own randomisation."""
        super().reset(seed=seed)
        self.world.close()
        self.world = self._client.launch(self._name, seed=int(self.np_random.integers(2**31)))
        state = self.world.describe()
        return self._observe(state), self._info(state)

    def step(self, action: NDArray[np.float32]) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self._lower.shape:
            raise ArmatureError("invalid_argument", f"An action has one number for each of {self.actuators}.")
        wanted = self._lower + (np.asarray(action, dtype=float) + 1) / 2 * (self._upper - self._lower)
        targets = dict(zip(self.actuators, np.clip(wanted, self._lower, self._upper)))
        self.world.sim.ctrl(robot_id=self._robot_id, targets=targets)
        self.world.sim.step(n=self._frame_skip)
        state = self.world.describe()
        return self._observe(state), float(self._reward(state)), bool(self._terminated(state)), False, self._info(state)

    def render(self) -> Any:
        return self._pixels() if self.render_mode else None

    def close(self) -> None:
        self.world.close()

    def _info(self, state: DescribeWorld) -> dict[str, Any]:
        """Without the robots, whose unit names differ from one launch to the next."""
        return {"simTime": state["simTime"], "objects": state["objects"], "contacts": state["contacts"]}

    def _pixels(self) -> NDArray[np.uint8]:
        width, height = self._size
        return np.array(Image.open(io.BytesIO(self.world.observe(camera=self._camera, width=width, height=height))))

    def _observe(self, state: DescribeWorld) -> Observation:
        robot = next(one for one in state["robots"] if one["id"] == self._robot_id)
        loose = [one for one in state["objects"] if not one.get("fixed")]
        parts: dict[str, Any] = {
            "joints": list(robot["joints"].values()),
            "tool": robot["tool"]["position"] + robot["tool"]["quat"],
            "objects": [number for one in loose for number in one["position"] + one["quat"]],
        }
        observation = {name: np.array(values, dtype=np.float32) for name, values in parts.items() if values}
        return {**observation, "pixels": self._pixels()} if self._camera else dict(observation)


gymnasium.register("armature/World-v0", entry_point="armature.gym:WorldEnv", max_episode_steps=200)
