"""Times one trial of a policy server on native MuJoCo with OSMesa: draw each camera, ask, set the controls, and step."""

import json
import os
import sys
import time

from osmesa_mujoco import mujoco

try:
    import msgpack
    from websockets.sync.client import connect
except ImportError as error:
    print(f"This peer needs websockets and msgpack. ({error})", file=sys.stderr)
    sys.exit(3)

import numpy as np
from PIL import Image

request = json.load(sys.stdin)
model = mujoco.MjModel.from_xml_path(request["model"])
data = mujoco.MjData(model)
data.qpos[:], data.ctrl[:] = request["qpos"], request["ctrl"]
renderer = mujoco.Renderer(model, request["height"], request["width"])
renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False


def packed(array):
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def draw(camera):
    renderer.update_scene(data, camera)
    return renderer.render()


mujoco.mj_forward(model, data)
# The first pictures compile the shaders, and are not timed.
for camera in request["cameras"].values():
    draw(camera)

began = time.perf_counter()
with connect(request["url"], compression=None) as server:
    server.recv()
    steps = 0
    for frame in range(1, request["fps"] * request["seconds"] + 1):
        observation = {f"observation.images.{key}": packed(draw(name)) for key, name in request["cameras"].items()}
        observation["observation.state"] = packed(data.qpos[request["joints"]].astype(np.float32))
        server.send(msgpack.packb(observation))
        actions = msgpack.unpackb(server.recv())["actions"]
        data.ctrl[request["controls"]] = np.frombuffer(actions[b"data"], actions[b"dtype"])
        until = round(frame / request["fps"] / model.opt.timestep)
        mujoco.mj_step(model, data, until - steps)
        steps = until
seconds = time.perf_counter() - began

Image.fromarray(np.hstack([draw(camera) for camera in request["cameras"].values()])).save(request["lastPicture"])
renderer.close()
with os.fdopen(3, "w") as answer:
    json.dump({"version": mujoco.__version__, "seconds": seconds, "joints": data.qpos[request["joints"]].tolist()}, answer)
