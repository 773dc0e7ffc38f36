"""Times PyBullet's CPU renderer from posed shapes to a JPEG in memory. MuJoCo only reads the model and poses it."""

import io
import json
import os
import sys
import time

import mujoco
import numpy
import pybullet
from PIL import Image

request = json.load(sys.stdin)
width, height = request["width"], request["height"]
model = mujoco.MjModel.from_xml_path(request["model"])
data = mujoco.MjData(model)
pybullet.connect(pybullet.DIRECT)
KINDS = mujoco.mjtGeom


def shape_of(geom):
    x, y, z = model.geom_size[geom]
    return {
        KINDS.mjGEOM_PLANE: {"shapeType": pybullet.GEOM_BOX, "halfExtents": [x or 20, y or 20, 1e-4]},
        KINDS.mjGEOM_BOX: {"shapeType": pybullet.GEOM_BOX, "halfExtents": [x, y, z]},
        KINDS.mjGEOM_SPHERE: {"shapeType": pybullet.GEOM_SPHERE, "radius": x},
        KINDS.mjGEOM_CAPSULE: {"shapeType": pybullet.GEOM_CAPSULE, "radius": x, "length": 2 * y},
        KINDS.mjGEOM_CYLINDER: {"shapeType": pybullet.GEOM_CYLINDER, "radius": x, "length": 2 * y},
    }[KINDS(model.geom_type[geom])]


def body_of(geom):
    material = model.geom_matid[geom]
    color = model.geom_rgba[geom] if material < 0 else model.mat_rgba[material]
    return pybullet.createMultiBody(baseVisualShapeIndex=pybullet.createVisualShape(**shape_of(geom), rgbaColor=color))


bodies = {geom: body_of(geom) for geom in range(model.ngeom) if model.geom_group[geom] <= 2}
camera = data.camera(request["camera"])
projection = pybullet.computeProjectionMatrixFOV(model.camera(request["camera"]).fovy[0], width / height, 0.01, 50)
frames = []

for positions in request["positions"]:
    data.qpos[:] = positions
    mujoco.mj_forward(model, data)
    for geom, body in bodies.items():
        quat = numpy.zeros(4)
        mujoco.mju_mat2Quat(quat, data.geom_xmat[geom])
        pybullet.resetBasePositionAndOrientation(body, data.geom_xpos[geom], numpy.roll(quat, -1))
    axes = camera.xmat.reshape(3, 3).T
    view = pybullet.computeViewMatrix(camera.xpos, camera.xpos - axes[2], axes[1])
    jpeg = io.BytesIO()
    began = time.perf_counter()
    rgba = pybullet.getCameraImage(
        width,
        height,
        view,
        projection,
        shadow=1,
        lightDirection=-data.light_xdir[model.light_castshadow.argmax()],
        flags=pybullet.ER_NO_SEGMENTATION_MASK,
        renderer=pybullet.ER_TINY_RENDERER,
    )[2]
    Image.fromarray(rgba).convert("RGB").save(jpeg, "JPEG", quality=85)
    frames.append({"millis": 1e3 * (time.perf_counter() - began), "eye": camera.xpos.tolist()})

with open(request["lastPicture"], "wb") as picture:
    picture.write(jpeg.getvalue())
with os.fdopen(3, "w") as answer:
    json.dump({"frames": frames}, answer)
