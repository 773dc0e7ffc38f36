"""Each server is a process of its own, as a user's is. Trials come from the real command line."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import msgpack
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

ROOT = Path(__file__).parents[2]

COUNTING = """
class Counting:
    calls = 0

    def __call__(self, observation):
        self.calls += 1
        if observation["prompt"] == "fail":
            raise KeyError("no such thing")
        observation["observation.images.top"][0, 0] = 0
        assert observation["observation.images.top"].shape == (24, 32, 3)
        observation["observation.state"][0] = 2 * self.calls
        return observation["observation.state"]

serve(Counting, port=0)
"""


@contextmanager
def serving(code):
    command = [sys.executable, "-c", f"from armature.policy import serve\n{code}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env={**os.environ, "PYTHONPATH": "src"}
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def run_trials(folder, text):
    file = folder / "trials.json"
    file.write_text(text)
    return subprocess.run(["node", ROOT / "bin/armature.js", "trials", file], capture_output=True, text=True)


def test_gives_each_trial_an_instance_of_its_own_and_reports_an_exception(tmp_path):
    def trials(url, prompt):
        policy = {"url": url, "prompt": prompt, "seconds": 1, "fps": 10, "width": 32, "height": 24}
        success = "metric('pan', robot.joints().shoulder_pan); true"
        arguments = {"world": "simulation/desk", "trials": 3, "policy": policy, "success": success}
        return run_trials(tmp_path, json.dumps(arguments))

    with serving(COUNTING) as url:
        assert url.startswith("ws://127.0.0.1:")
        failed = trials(url, "fail")
        assert failed.returncode == 2 and "KeyError: 'no such thing'" in failed.stderr
        pan = json.loads(trials(url, "count").stdout)["metrics"]["pan"]
        assert [pan["min"], pan["max"]] == pytest.approx([0.349, 0.349], abs=0.03)


def test_serves_only_who_has_the_key_and_no_web_page():
    with serving("serve(lambda _: {'actions': [[1.5]]}, port=0, api_key='secret', metadata={'a': 1})") as url:
        key = {"Authorization": "Api-Key secret"}
        for options in [{}, {"additional_headers": key, "origin": "http://example.com"}]:
            with pytest.raises(InvalidStatus):
                connect(url, **options)
        with connect(url, additional_headers=key) as client:
            assert msgpack.unpackb(client.recv()) == {"a": 1}
            client.send(msgpack.packb({}))
            assert msgpack.unpackb(client.recv()) == {"actions": [[1.5]]}


def test_the_docs_policy_succeeds_in_the_docs_trials(tmp_path):
    blocks = dict(
        re.findall(r"^```(python|json policy)\n(.*?)^```", (ROOT / "docs/policies.md").read_text(), re.M | re.S)
    )
    with serving(blocks["python"].replace("port=8000", "port=0")) as url:
        result = run_trials(tmp_path, blocks["json policy"].replace("ws://127.0.0.1:8000", url))
    assert json.loads(result.stdout)["successes"] == 4
