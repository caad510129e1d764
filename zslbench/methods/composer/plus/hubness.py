"""A correction for hubs: novel classes that would be predicted for too many samples."""

from typing import NamedTuple

import torch
from torch import Tensor

CLASS_BLOCK_SIZE = 1_024


class HubnessCorrection(NamedTuple):
    """Penalizes a class by the scores that it gives to the nearest seen classes' samples."""

    class_means: Tensor
    """The mean embedding of each seen class, with shape (seen classes, features)."""
    penalty: Tensor
    """The scalar fraction of the neighbors' mean score that is subtracted."""
    neighbor_count: Tensor

    def compute_biases(self, class_weights: Tensor) -> Tensor:
        """Map weights of shape (classes, features) to biases of shape (classes,)."""
        neighbor_count = min(int(self.neighbor_count), len(self.class_means))
        top_scores = [
            (block @ self.class_means.T).topk(neighbor_count).values
            for block in class_weights.split(CLASS_BLOCK_SIZE)
        ]
        return -self.penalty * torch.cat(top_scores).mean(dim=1)
