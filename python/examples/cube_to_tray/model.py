"""A small policy: keypoints from each camera, and the joints, give the next few actions."""

from __future__ import annotations

import torch
from torch import Tensor, nn

CAMERAS = ["observation.images.top", "observation.images.wrist"]
JOINTS = 6
#: Frames in each answer.
CHUNK = 12
KEYPOINTS = 16


class Keypoints(nn.Module):
    """Where in the picture each of its feature maps is strongest: a spatial softmax."""

    def __init__(self) -> None:
        super().__init__()
        self.maps = nn.Sequential(
            nn.Conv2d(3, 16, 4, stride=2),
            nn.ReLU(),
            nn.Conv2d(16, 24, 3, stride=2),
            nn.BatchNorm2d(24),
            nn.ReLU(),
            nn.Conv2d(24, KEYPOINTS, 3),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self.maps(pictures - 0.5)
        weights = (3 * maps).flatten(2).softmax(-1)
        places = torch.cartesian_prod(*(torch.linspace(-2, 2, side) for side in maps.shape[2:]))
        return (weights @ places).flatten(1)


class Policy(nn.Module):
    """Pictures are (batch, camera, 3, height, width), from 0 to 1. Joints are in the dataset's units."""

    state_mean: Tensor
    state_std: Tensor
    move_std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.eyes = nn.ModuleList(Keypoints() for _ in CAMERAS)
        self.head = nn.Sequential(
            nn.Linear(2 * KEYPOINTS * len(CAMERAS) + JOINTS, 256),
            nn.GELU(),
            nn.Linear(256, 256),
            nn.GELU(),
            nn.Linear(256, 256),
            nn.GELU(),
            nn.Linear(256, CHUNK * JOINTS),
        )
        self.register_buffer("state_mean", torch.zeros(JOINTS))
        self.register_buffer("state_std", torch.ones(JOINTS))
        self.register_buffer("move_std", torch.ones(CHUNK, JOINTS))

    def forward(self, pictures: Tensor, state: Tensor) -> Tensor:
        seen = [eye(pictures[:, camera]) for camera, eye in enumerate(self.eyes)]
        moves: Tensor = self.head(torch.cat([*seen, (state - self.state_mean) / self.state_std], dim=1))
        # It learns how far to move from where it is, which is more exact than where to be.
        return state[:, None] + self.move_std * moves.unflatten(1, (CHUNK, JOINTS))
