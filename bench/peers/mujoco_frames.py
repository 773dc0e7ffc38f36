"""Times native MuJoCo with OSMesa from a posed model to a JPEG in memory, once for each set of positions."""

import io
import json
import os
import sys
import time

from osmesa_mujoco import mujoco
from PIL import Image

request = json.load(sys.stdin)
model = mujoco.MjModel.from_xml_path(request["model"])
data = mujoco.MjData(model)
renderer = mujoco.Renderer(model, request["height"], request["width"])
renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
frames = []

for positions in request["positions"]:
    data.qpos[:] = positions
    mujoco.mj_forward(model, data)
    jpeg = io.BytesIO()
    began = time.perf_counter()
    renderer.update_scene(data, request["camera"])
    Image.fromarray(renderer.render()).save(jpeg, "JPEG", quality=85)
    seconds = time.perf_counter() - began
    frames.append({"millis": 1e3 * seconds, "eye": data.camera(request["camera"]).xpos.tolist()})

renderer.close()
with open(request["lastPicture"], "wb") as picture:
    picture.write(jpeg.getvalue())
with os.fdopen(3, "w") as answer:
    json.dump({"version": mujoco.__version__, "frames": frames}, answer)
