"""These need a running host, its secrets and an emulated unit, which test/app/sdk/python.test.ts provides."""

import os
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import armature.gym
from armature import ArmatureError, CommandAGI

UNIT = os.environ["ARMATURE_TEST_UNIT"]
cagi = CommandAGI()


def test_goes_from_a_pixel_to_a_reach_and_closes_its_world():
    with cagi.launch("simulation/warehouse", seed=1) as world:
        seen = world.call("observe", camera="top")
        left, top, right, bottom = next(one["box"] for one in seen["objects"] if one["id"] == "parcel_red")
        found = world.locate([(left + right) / 2, (top + bottom) / 2], camera="top")
        assert found["objectId"] == "parcel_red"
        target = np.array(found["position"]) + [0, 0, 0.1]
        planned = world.sim.plan(target=target, along=(0, 0, -1))
        reached = world.sim.ik(target=target, along=(0, 0, -1))
        assert reached["error"] < 0.001
        assert reached["simTime"] == pytest.approx(planned["duration"], abs=0.2)
        assert world.evaluate("robot.tool().position")["value"] == pytest.approx(target, abs=0.001)
        assert world.observe(width=64, height=48)[:2] == b"\xff\xd8"
        with pytest.raises(ArmatureError) as refusal:
            world.sim.ik(target=[5, 0, 0])
        assert refusal.value.code == "unreachable" and len(refusal.value.details["nearest"]) == 3
        with pytest.raises(ArmatureError, match="cannot be sent"):
            world.sim.ik(target=[float("nan"), 0, 0])
    assert cagi.api.list_embodiments()["embodiments"] == []


def test_does_not_send_its_key_to_the_port_of_a_crashed_host(tmp_path, monkeypatch):
    (tmp_path / "host.json").write_text('{"apiUrl": "http://127.0.0.1:9"}')
    (tmp_path / "host.lock").touch()
    monkeypatch.setenv("ARMATURE_HOME", str(tmp_path))
    assert CommandAGI()._local_url("apiUrl") == "http://127.0.0.1:7311"


def test_runs_trials_and_threads():
    result = cagi.trials("simulation/desk", code="params.ok", trials=2, sweep={"ok": [True, False]}, pictures=True)
    assert result["successes"] == 2 and result["causes"][0]["jpeg"][:2] == b"\xff\xd8"
    thread = cagi.threads.create(intent="Sort the parcels")["threadId"]
    cagi.threads.send(thread, "Kırmızı önce 红")
    assert "Kırmızı önce 红" in [event.get("text") for event in cagi.threads.events(thread)["events"]]
    cagi.threads.kill(thread)
    assert cagi.threads.get(thread)["status"] == "ended"


def test_names_what_is_wrong_with_a_connection():
    with pytest.raises(ArmatureError, match="unauthenticated"):
        CommandAGI("cagi_wrong").call("whoami")
    with pytest.raises(ArmatureError) as refusal:
        CommandAGI("cagi_one\ntwo").call("whoami")
    assert "cagi_one" not in str(refusal.value)


def test_drives_a_unit():
    with cagi.open_channel(UNIT) as channel:
        with pytest.raises(ArmatureError, match="not armed"):
            channel.send(home=True)
        channel.arm()
        assert channel.send(joints={"wrist_roll": 0.1})["joints"]["wrist_roll"] == pytest.approx(0.1, abs=0.01)
        assert channel.run("await robot.moveJoints({wrist_roll: params.to}); 7", params={"to": 0.2}) == 7
    assert cagi.call("list_units")["units"][0]["state"] == "closed"


def test_a_unit_stops_when_its_script_dies():
    script = f"""
import os, time, armature
cagi = armature.CommandAGI()
channel = cagi.open_channel({UNIT!r})
channel.arm()
cagi.host.run_program(channel=channel.id, code="await robot.moveJoints({{shoulder_pan: 1.4}})")
while channel.read()["joints"]["shoulder_pan"] < 0.05: time.sleep(0.02)
os._exit(9)
"""
    ended = subprocess.run([sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": "src"}, timeout=60)
    assert ended.returncode == 9
    deadline = time.monotonic() + 20
    while cagi.call("list_units")["units"][0]["state"] != "closed":
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("world, camera", [("simulation/warehouse", None), ("simulation/desk", "top")])
def test_gymnasium_accepts_the_environment(world, camera):
    with gymnasium.make("armature/World-v0", world=world, camera=camera, size=(64, 48)) as env:
        check_env(env.unwrapped)
    assert cagi.api.list_embodiments()["embodiments"] == []


def test_an_action_moves_the_arm_and_earns_its_reward():
    def pan(state):
        return state["robots"][0]["joints"]["shoulder_pan"]

    with armature.gym.WorldEnv("simulation/desk", reward=pan, frame_skip=500) as env:
        first, _ = env.reset(seed=1)
        _, reward, *_ = env.step(np.array([0.25, 0, 0, 0, 0, 0], dtype=np.float32))
        assert reward == pytest.approx(0.25 * 1.92, abs=0.02)
        assert not np.array_equal(env.reset()[0]["objects"], first["objects"])
