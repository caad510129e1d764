"""Time extraction and fine-tuning on a prepared dataset, beside the model alone. Meant for a GPU.

python -m benchmarks.speed.images DATASET BACKBONE
"""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate
from torch import Tensor

from benchmarks.speed.timing import measure_seconds
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.features.backbones import Backbone
from zslbench.features.cache import FeatureCache
from zslbench.features.decoder_pool import Pixels, decode_batches
from zslbench.features.image_loader import ImageLoader
from zslbench.features.timm_backbones import fold_batch_norm, load_pretrained
from zslbench.features.transforms import Augmentation
from zslbench.methods.composer.finetuning import Finetuning
from zslbench.runtime.compute import Compute
from zslbench.storage.workspace import Workspace
from zslbench.training.loop import LossStream, make_train_step
from zslbench.training.optimizers import create_adam
from zslbench.training.samplers import iter_balanced_blocks

EXTRACTION_BATCH_SIZE = 128
WARM_UP_STEPS = 5
TRAINING_STEPS = 500
FINETUNING = Finetuning.from_overrides({})


def measure_extraction_rate(archive: DatasetArchive, name: str, compute: Compute) -> float:
    """Return the images per second of `FeatureCache`, including model loading and disk writes."""
    with tempfile.TemporaryDirectory() as home:
        cache = FeatureCache(Workspace(Path(home)), compute)
        seconds = measure_seconds(lambda: cache.load_features(archive, name, np.arange(0)))
    return len(archive.dataset.files) / seconds


def measure_decoding_rate(archive: DatasetArchive, backbone: Backbone, compute: Compute) -> float:
    count = len(archive.dataset.files)
    batches = itertools.batched(range(count), EXTRACTION_BATCH_SIZE)
    with archive.open_images(backbone.size) as load_image:

        def decode_crops(indices: tuple[int, ...]) -> list[Pixels]:
            return [np.stack([backbone.crop_image(load_image(index)) for index in indices])]

        crops = decode_batches(decode_crops, batches, count, compute.device)
        return count / measure_seconds(lambda: sum(map(len, crops)))


@torch.no_grad()
def measure_inference_rate(backbone: Backbone, compute: Compute) -> float:
    network = fold_batch_norm(backbone).network.to(compute.device, compute.dtype)
    torch.nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
    pixels = torch.randint(256, (EXTRACTION_BATCH_SIZE, backbone.size, backbone.size, 3))
    images = backbone.normalize_pixels(pixels).to(compute.device, compute.dtype)
    return len(images) / measure_seconds(lambda: network(images), 20, WARM_UP_STEPS)


def measure_training_rate(loader: ImageLoader, batches: Iterator[tuple[Tensor]]) -> float:
    """Return the images per second of fine-tuning's step, with a trivial head."""
    compute = loader.compute
    network = loader.copy_network().to(compute.device).train()
    torch.nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)

    def compute_loss(images: Tensor) -> Tensor:
        with torch.autocast(compute.device.type, compute.dtype, compute.dtype != torch.float32):
            return network(images)["regions"].float().mean()

    optimizer = create_adam(network.parameters(), FINETUNING.finetune_lr)
    take_step = make_train_step(LossStream(compute_loss, batches), optimizer)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        seconds = measure_seconds(lambda: take_step(1), TRAINING_STEPS, WARM_UP_STEPS)
    return FINETUNING.finetune_batch_size / seconds


def main() -> None:
    dataset_name, backbone_name = sys.argv[1:]
    compute = Compute.select()
    archive = DatasetArchive.open(get_dataset_path(dataset_name, Workspace()))
    rates = {
        f"Extraction, {label}": measure_extraction_rate(archive, backbone_name, compute)
        for label in ("with imports and the device's initialization", "repeated")
    }
    backbone = load_pretrained(backbone_name)
    rates["Decoding alone"] = measure_decoding_rate(archive, backbone, compute)
    rates["Inference alone"] = measure_inference_rate(load_pretrained(backbone_name), compute)

    train_indices = archive.dataset.get_test_partition().train
    loader = ImageLoader.from_archive(archive, backbone, compute).get_subset(train_indices)
    labels = torch.from_numpy(archive.dataset.labels[train_indices])
    blocks = iter_balanced_blocks(labels, FINETUNING.finetune_batch_size, np.random.default_rng(0))
    augmentation = Augmentation(FINETUNING.finetune_crop)
    with closing(loader.iter_batches(itertools.chain.from_iterable(blocks), augmentation)) as pairs:
        batches = ((images,) for images, _ in pairs)
        rates["Fine-tuning"] = measure_training_rate(loader, batches)
        resident_batches = itertools.repeat(next(batches))
    rates["Fine-tuning on a resident batch"] = measure_training_rate(loader, resident_batches)
    print(f"{backbone_name} on {compute.describe_device()}, {compute.precision}\n")
    print(tabulate(rates.items(), ["Timed", "Images/s"], floatfmt=",.0f"))


if __name__ == "__main__":
    main()
