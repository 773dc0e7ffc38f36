"""What a user of MuJoCo runs for a first picture: load the model, draw it, and write the JPEG."""

import io
import json
import os
import sys
import time

began = time.perf_counter()
os.environ["MUJOCO_GL"] = os.environ["PYOPENGL_PLATFORM"] = "osmesa"

import mujoco
from PIL import Image

imported = time.perf_counter()
request = json.load(sys.stdin)
model = mujoco.MjModel.from_xml_path(request["model"])
data = mujoco.MjData(model)
data.qpos[:] = request["positions"]
mujoco.mj_forward(model, data)
renderer = mujoco.Renderer(model, request["height"], request["width"])
renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
renderer.update_scene(data, request["camera"])
Image.fromarray(renderer.render()).save(io.BytesIO(), "JPEG", quality=85)
ended = time.perf_counter()

renderer.close()
with os.fdopen(3, "w") as answer:
    json.dump({"millis": 1e3 * (ended - began), "importMillis": 1e3 * (imported - began)}, answer)
