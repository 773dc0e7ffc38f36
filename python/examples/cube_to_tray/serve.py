"""Serves the trained policy: `python serve.py WEIGHTS [PORT]`."""

from __future__ import annotations

import sys
from typing import Any

import torch
from model import CAMERAS, Policy

from armature.policy import serve

torch.set_num_threads(1)
policy = Policy().eval()
policy.load_state_dict(torch.load(sys.argv[1]))


@torch.no_grad()
def act(observation: dict[str, Any]) -> torch.Tensor:
    pictures = torch.stack([torch.from_numpy(observation[camera]).permute(2, 0, 1) for camera in CAMERAS]) / 255
    state = torch.from_numpy(observation["observation.state"]).float()
    return policy(pictures[None], state[None])[0]


serve(act, port=int(sys.argv[2]) if len(sys.argv) > 2 else 8000)
