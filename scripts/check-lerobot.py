"""LeRobot's side of check-lerobot.js: `load FOLDER...` prints what its loader gives, and `record FOLDER` adds episodes."""

import json
import sys
from pathlib import Path

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from torch.utils.data import DataLoader

NAME = "local/check"


def load(root):
    dataset = LeRobotDataset(NAME, root=root)
    cameras = dataset.meta.camera_keys
    colors = lambda frame: {camera: frame[camera].mean((1, 2)).tolist() for camera in cameras}  # noqa: E731
    frames = [
        {
            "episode": int(frame["episode_index"]),
            "state": frame["observation.state"].tolist(),
            "action": frame["action"].tolist(),
            "task": frame["task"],
            "shapes": [list(frame[camera].shape) for camera in cameras],
            "colors": colors(frame),
        }
        for frame in (dataset[index] for index in range(len(dataset)))
    ]
    # As a policy that predicts several actions reads it, and with the other decoder.
    ahead = {"action": [step / dataset.fps for step in range(4)]}
    last = LeRobotDataset(NAME, root, [dataset.num_episodes - 1], delta_timestamps=ahead, video_backend="pyav")
    return {
        "names": dataset.features["action"]["names"],
        "frames": frames,
        "means": {key: stats["mean"].flatten().tolist() for key, stats in dataset.meta.stats.items()},
        "batch": list(next(iter(DataLoader(last, 2)))["action"].shape),
        "lastColors": colors(last[len(last) - 1]),
    }


def record(root):
    """Two episodes of sample.js's format, in a new dataset or after those of one that exists."""
    joints = {"dtype": "float32", "shape": (2,), "names": ["pan.pos", "lift.pos"]}
    camera = {"dtype": "video", "shape": (64, 64, 3), "names": ["height", "width", "channels"]}
    features = {"observation.state": joints, "observation.images.top": camera, "action": joints}
    if Path(root).exists():
        dataset = LeRobotDataset.resume(NAME, root=root)
    else:
        dataset = LeRobotDataset.create(NAME, 30, features, root=root, robot_type="so_follower")
    for episode in range(dataset.num_episodes, dataset.num_episodes + 2):
        for frame in range(12):
            color = np.uint8([20 * frame, 200 - 10 * episode, 60])
            dataset.add_frame(
                {
                    "observation.state": np.float32([episode, frame]),
                    "observation.images.top": np.tile(
                        color, (*dataset.features["observation.images.top"]["shape"][:2], 1)
                    ),
                    "action": np.float32([episode + 0.5, -frame - 1]),
                    "task": f"Task {episode}",
                }
            )
        dataset.save_episode()
    dataset.finalize()


if __name__ == "__main__":
    command, *folders = sys.argv[1:]
    print(json.dumps([{"load": load, "record": record}[command](folder) for folder in folders]))
