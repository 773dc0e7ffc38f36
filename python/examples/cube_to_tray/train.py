"""Trains the policy on a dataset, on one CPU core: `python train.py DATASET WEIGHTS`."""

from __future__ import annotations

import sys

import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from model import CAMERAS, CHUNK, Policy
from torch import Tensor
from torch.nn import functional

STEPS, BATCH = 3500, 64
#: A real camera's picture is older than the joints that come with it, by up to this many frames.
MAX_LAG = 3


def load(root: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Every frame's pictures, joints, coming actions and index in its episode."""
    dataset = LeRobotDataset("local/cube", root=root, return_uint8=True)
    frames = [dataset[index] for index in range(len(dataset))]
    pictures = torch.stack([torch.stack([frame[camera] for camera in CAMERAS]) for frame in frames])
    keys = ["observation.state", "action", "episode_index", "frame_index"]
    states, actions, episodes, ages = (torch.stack([frame[key] for frame in frames]) for key in keys)
    # Past its episode's end, a chunk repeats the last action.
    last = torch.searchsorted(episodes, episodes, right=True) - 1
    coming = torch.minimum(torch.arange(len(frames))[:, None] + torch.arange(CHUNK), last[:, None])
    return pictures, states, actions[coming], ages


def train(pictures: Tensor, states: Tensor, chunks: Tensor, ages: Tensor) -> Policy:
    policy = Policy().to(memory_format=torch.channels_last)
    policy.state_mean, policy.state_std = states.mean(0), states.std(0)
    policy.move_std = (chunks - states[:, None]).std(0)
    optimizer = torch.optim.AdamW(policy.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=3e-3, total_steps=STEPS, pct_start=0.1)
    for step in range(STEPS):
        batch = torch.randint(len(states), (BATCH,))
        lag = torch.minimum(torch.randint(MAX_LAG + 1, (BATCH,)), ages[batch])
        # Another camera has other colours.
        tinted = pictures[batch - lag] * (torch.empty(BATCH, len(CAMERAS), 3, 1, 1).uniform_(0.9, 1.1) / 255)
        error = (policy(tinted, states[batch]) - chunks[batch]) / policy.move_std
        loss = functional.smooth_l1_loss(error, torch.zeros_like(error), beta=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 500 == 0:
            print(f"Step {step} of {STEPS}: loss {loss:.3f}", flush=True)
    return policy


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.save(train(*load(sys.argv[1])).state_dict(), sys.argv[2])
