"""A small CNN backbone for colored digits, trained to classify the seen classes."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from zslbench.data.archive import DatasetArchive
from zslbench.data.dataset import Indices
from zslbench.features.backbones import DIGIT_CNN, Backbone, compute_weights_hash, get_image_size
from zslbench.runtime.log import logger
from zslbench.runtime.progress import track_progress
from zslbench.storage.arrays import Arrays
from zslbench.storage.artifact_cache import ArtifactCache
from zslbench.storage.tensors import to_arrays, to_tensors

STEP_COUNT = 400
BATCH_SIZE = 64
MAX_LR = 1e-2
CHANNEL_COUNT = 128
CONVOLUTIONS = ((3, 32, 1), (32, 64, 2), (64, 64, 2), (64, CHANNEL_COUNT, 1))
"""The input channels, output channels and stride of each convolution."""


class DigitCNN(nn.Module):
    """Maps a 16 × 16 image to 4 × 4 regions."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for in_channels, out_channels, stride in CONVOLUTIONS:
            convolution = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(out_channels), nn.ReLU()]
        self.layers = nn.Sequential(*layers)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Compute the region features and their mean.

        Args:
            images: Normalized images of shape (batch, 3, 16, 16).

        Returns:
            "regions", of shape (batch, 16, channels), and "pooled", of shape (batch, channels).
        """
        regions: Tensor = self.layers(images).flatten(2).mT
        return {"regions": regions, "pooled": regions.mean(dim=1)}


def load_or_train_backbone(
    archive: DatasetArchive, train_indices: Indices, cache: ArtifactCache
) -> Backbone:
    """Return a `DigitCNN` that was trained only on the samples at `train_indices`.

    The weights are cached, because training with another thread count would give different ones.
    """
    weights = cache.get(DIGIT_CNN, [], lambda: _train_network(archive, train_indices))
    network = DigitCNN().eval()
    network.load_state_dict(to_tensors(weights))
    return _create_backbone(network)


def _create_backbone(network: DigitCNN) -> Backbone:
    return Backbone(
        network,
        size=get_image_size(DIGIT_CNN),
        mean=(0.5,) * 3,
        std=(0.5,) * 3,
        resample=Image.Resampling.BILINEAR,
        weights_hash=compute_weights_hash(network),
    )


def _train_network(archive: DatasetArchive, train_indices: Indices) -> Arrays:
    """Train on the CPU with a fixed seed, and return the `state_dict`."""
    logger.info(f"Training {DIGIT_CNN} on {len(train_indices):,} images of seen classes")
    dataset_labels = torch.from_numpy(archive.dataset.labels[train_indices])
    classes, labels = dataset_labels.unique(return_inverse=True)

    with (
        torch.random.fork_rng(devices=[]),
        track_progress(f"Training {DIGIT_CNN}", STEP_COUNT) as advance_progress,
    ):
        torch.default_generator.manual_seed(0)
        network = DigitCNN()
        head = nn.Linear(CHANNEL_COUNT, len(classes))
        backbone = _create_backbone(network)
        with archive.open_images(backbone.size) as load_image:
            crops = [backbone.crop_image(load_image(index)) for index in train_indices.tolist()]
        pixels = torch.from_numpy(np.stack(crops))
        optimizer = torch.optim.AdamW([*network.parameters(), *head.parameters()])
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, MAX_LR, STEP_COUNT)
        for indices in torch.randint(len(train_indices), (STEP_COUNT, BATCH_SIZE)):
            logits = head(network(backbone.normalize_pixels(pixels[indices]))["pooled"])
            optimizer.zero_grad()
            functional.cross_entropy(logits, labels[indices]).backward()
            optimizer.step()
            scheduler.step()
            advance_progress(1)
    return to_arrays(network.state_dict())
