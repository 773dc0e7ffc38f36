"""Serves a policy that answers at once with one action: every joint swings a little about where it started."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "python/src"))

from armature.policy import serve


class Swing:
    start = None
    frame = 0

    def __call__(self, observation):
        if self.start is None:
            self.start = observation["observation.state"]
        self.frame += 1
        return self.start - 0.1 * (1 - np.cos(self.frame / 15)) * np.sign(self.start + 1e-3)


serve(Swing, port=0)
