"""Draws one view with native MuJoCo and OSMesa, and writes each of its planes as raw numbers."""

import json
import os
import sys

os.environ["MUJOCO_GL"] = os.environ["PYOPENGL_PLATFORM"] = "osmesa"

import mujoco
import numpy

request = json.load(sys.stdin)
model = mujoco.MjModel.from_xml_path(request["model"])
data = mujoco.MjData(model)
data.qpos[:] = request["positions"]
mujoco.mj_forward(model, data)


def save(name, plane):
    plane.tofile(os.path.join(request["folder"], name))


def aimed(renderer):
    renderer.update_scene(data, request["camera"])
    renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
    return renderer


with aimed(mujoco.Renderer(model, request["height"], request["width"])) as renderer:
    save("rgb", renderer.render())
    renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
    save("unshadowed", renderer.render())

# With several samples a pixel, depth is not that of the pixel's centre.
model.vis.quality.offsamples = 0
with aimed(mujoco.Renderer(model, request["height"], request["width"])) as renderer:
    renderer.enable_depth_rendering()
    save("depth", renderer.render().astype("float32"))
    renderer.enable_segmentation_rendering()
    ids, kinds = renderer.render().transpose(2, 0, 1)
    save("bodies", numpy.where(kinds == int(mujoco.mjtObj.mjOBJ_GEOM), model.geom_bodyid[ids], -1).astype("int32"))
