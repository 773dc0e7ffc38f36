"""Serves a LeRobot checkpoint as a policy: python serve_lerobot.py CHECKPOINT [--port 8000] [--device cpu]"""

import argparse
import copy

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference

from armature.policy import serve

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkpoint", help="a pretrained_model folder")
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--device", default="cpu")
options = parser.parse_args()

config = PreTrainedConfig.from_pretrained(options.checkpoint)
config.device = options.device
policy = get_policy_class(config.type).from_pretrained(options.checkpoint, config=config)
preprocess, postprocess = make_pre_post_processors(
    config, options.checkpoint, preprocessor_overrides={"device_processor": {"device": options.device}}
)


def batch_of(observation):
    # Most networks would take a picture of another size without complaint, and act badly.
    for key, feature in config.image_features.items():
        _, height, width = feature.shape
        if key not in observation or observation[key].shape != (height, width, 3):
            raise ValueError(f"This checkpoint needs {key}, with width {width} and height {height}.")
    inputs = {key: observation[key] for key in config.input_features}
    return preprocess(prepare_observation_for_inference(inputs, options.device, observation.get("prompt")))


@torch.inference_mode()
def predict_chunk(observation):
    chunk = policy.predict_action_chunk(batch_of(observation))
    return postprocess(chunk[:, : config.n_action_steps])[0]


class Episode:
    """For a policy that remembers earlier frames. It must see every frame, so it gives one action at a time."""

    def __init__(self):
        self.policy = copy.deepcopy(policy)
        self.policy.reset()

    @torch.inference_mode()
    def __call__(self, observation):
        return postprocess(self.policy.select_action(batch_of(observation)))


remembers = config.n_obs_steps > 1 or getattr(config, "temporal_ensemble_coeff", None) is not None
serve(Episode if remembers else predict_chunk, port=options.port)
