"""The LeRobot robot type `armature`."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from lerobot.robots import Robot, RobotConfig

from armature import ArmatureError, CommandAGI
from armature.robot import StreamedRobot

#: LeRobot sends nothing while it encodes an episode. The unit is stopped all the same if this process dies.
LEASE_SECONDS = 3600


@RobotConfig.register_subclass("armature")
@dataclass(kw_only=True)
class ArmatureRobotConfig(RobotConfig):
    # A real arm or a running world's robot, as `list_units` names it.
    unit: str | None = None
    # In place of a unit: a world to launch, whose first robot is driven.
    world: str | None = None
    seed: int | None = None
    # The unit's own cameras. Default: all.
    camera_names: list[str] | None = None
    width: int = 640
    height: int = 480
    fps: int = 30
    # Parks the arm and turns its torque off at the end. Otherwise it holds its pose.
    relax: bool = False


class ArmatureRobot(Robot):
    config_class = ArmatureRobotConfig
    name = "armature"

    def __init__(self, config: ArmatureRobotConfig) -> None:
        super().__init__(config)
        if (config.unit is None) == (config.world is None):
            raise ArmatureError("invalid_argument", "Give exactly one of --robot.unit and --robot.world.")
        self.config = config
        self._resources: ExitStack | None = None
        self._armed = False
        # LeRobot asks for the features before it connects. Opening only reads.
        self._open()
        # Its datasets are then those of the arm itself, and can be mixed with them.
        self.name = self.robot_type = self._robot.robot_type

    @property
    def cameras(self) -> dict[str, Any]:
        return self._robot.cameras

    @property
    def observation_features(self) -> dict[str, Any]:
        return self._robot.observation_features

    @property
    def action_features(self) -> dict[str, type]:
        return self._robot.action_features

    @property
    def is_connected(self) -> bool:
        return self._armed

    @property
    def is_calibrated(self) -> bool:
        return True

    def calibrate(self) -> None:
        """The unit's calibration is the owner's: see `armature unit calibrate`."""

    def configure(self) -> None:
        """Arming sets the servos up."""

    def connect(self, calibrate: bool = True) -> None:
        if self._resources is None:
            self._open()
        self._channel.arm(ttl=LEASE_SECONDS)
        self._armed = True

    def get_observation(self) -> dict[str, Any]:
        return self._robot.get_observation()

    def send_action(self, action: dict[str, Any]) -> dict[str, float]:
        return self._robot.send_action(action)

    def disconnect(self) -> None:
        resources, was_armed = self._resources, self._armed
        self._resources, self._armed = None, False
        with resources or ExitStack():
            if was_armed and self.config.relax and self._channel.read()["state"] in ("armed", "running"):
                self._channel.send(relax=True)

    def _open(self) -> None:
        config, client = self.config, CommandAGI()
        with ExitStack() as stack:
            unit = config.unit
            if config.world is not None:
                world = client.host.launch(world=config.world, seed=config.seed)["embodimentId"]
                stack.callback(client.host.close_world, embodiment_id=world)
                unit = f"{world}/{client.host.describe_world(embodiment_id=world)['robots'][0]['id']}"
            self._channel = stack.enter_context(client.open_channel(str(unit)))
            self._robot = StreamedRobot(self._channel, config.camera_names, config.width, config.height, config.fps)
            self._resources = stack.pop_all()
