"""Imports MuJoCo, set to draw with OSMesa. It exits with 3 if the system lacks that."""

import os
import sys

os.environ["MUJOCO_GL"] = os.environ["PYOPENGL_PLATFORM"] = "osmesa"

try:
    from OpenGL import osmesa  # noqa: F401
except (ImportError, AttributeError, OSError) as error:
    print(f"MuJoCo needs OSMesa to draw without a display; on Debian, install libosmesa6. ({error})", file=sys.stderr)
    sys.exit(3)

import mujoco

__all__ = ["mujoco"]
