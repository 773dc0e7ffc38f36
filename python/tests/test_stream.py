"""These need a running host, which test/app/sdk/python.test.ts provides."""

import time

import pytest

from armature import ArmatureError, CommandAGI
from armature.robot import StreamedRobot
from armature.stream import Camera, Stream

cagi = CommandAGI()


@pytest.fixture
def channel():
    with cagi.launch("simulation/desk") as world, cagi.open_channel(f"{world.embodiment_id}/so101") as channel:
        channel.arm()
        yield channel


def repeat(step):
    for _ in range(600):
        if result := step():
            return result
        time.sleep(1 / 30)
    pytest.fail("It never got there.")


def test_a_stream_over_calls_returns_at_once(channel):
    assert channel.send(stream={"shoulder_pan": 1.5})["joints"]["shoulder_pan"] < 0.5
    repeat(lambda: channel.send(stream={"shoulder_pan": 0.3})["joints"]["shoulder_pan"] == pytest.approx(0.3, abs=0.01))


def test_a_robot_takes_and_gives_lerobots_units_and_returns_what_the_guard_let_through(channel):
    robot = StreamedRobot(channel, ["top", "wrist"], 96, 64)
    assert robot.robot_type == "so_follower"
    assert robot.observation_features["wrist"] == robot.get_observation()["wrist"].shape == (64, 96, 3)

    def arrives(action, expected):
        sent = robot.send_action(action)
        return all(robot.get_observation()[key] == pytest.approx(expected[key], abs=0.3) for key in action) and sent

    action = {"shoulder_pan.pos": 30, "gripper.pos": 100}
    assert repeat(lambda: arrives(action, action)) == pytest.approx(action, abs=0.3)
    assert channel.read()["joints"]["shoulder_pan"] == pytest.approx(0.5236, abs=0.01)
    assert repeat(lambda: arrives({"wrist_flex.pos": 150}, {"wrist_flex.pos": 95})) == pytest.approx(
        {"wrist_flex.pos": 95}, abs=1
    )
    with pytest.raises(ArmatureError, match="no shoulder_pan. It takes: shoulder_pan.pos"):
        robot.send_action({"shoulder_pan": 0})


def test_the_sockets_raise_the_cause_of_a_refusal_or_a_stop(channel):
    with pytest.raises(ArmatureError, match="overview"):
        Camera(channel, "side")
    stream = Stream(channel)
    with pytest.raises(ArmatureError, match="cannot be sent"):
        stream.send({"shoulder_pan": float("nan")})
    channel.stop()
    with pytest.raises(ArmatureError, match="stopped"):
        repeat(lambda: stream.send({"shoulder_pan": 1}))
