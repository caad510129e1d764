"""Run a backbone over images, with decoding and inference spread over workers."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import batched

import numpy as np
import torch
from PIL import Image
from torch import Tensor, fx, nn
from torch.nn import functional

from zslbench.errors import ZslbenchError
from zslbench.features.backbones import Backbone
from zslbench.features.conv_fusion import fuse_convolutions
from zslbench.features.decoder_pool import Pixels, decode_batches
from zslbench.features.views import render_view
from zslbench.runtime.compute import Compute
from zslbench.runtime.threads import map_in_threads

MIN_FUSED_IMAGE_COUNT = 32
"""With fewer images, fusing the convolutions takes longer than it saves."""

Batch = dict[str, Tensor]
"""CPU tensors by kind: "regions" in 16 bits, L2-normalized by stage, and others in float32."""


def extract_features(
    backbone: Backbone,
    load_image: Callable[[int], Image.Image],
    indices: Sequence[int],
    compute: Compute,
    postprocess: Callable[[Batch], Batch] = lambda features: features,
) -> Generator[Batch]:
    """Yield the features of the images at `indices`, in order and in batches.

    On a CPU, each thread both decodes a batch and runs the network, so no thread blocks on another.
    Batches are small, so that a layer's activations fit the core's cache. On a GPU, several workers
    decode and one thread runs the network.

    Args:
        backbone: Its network is moved to `compute`'s device and dtype, in place.
        load_image: Decodes the image at an index. `decode_batches` gives its requirements.
        indices: The samples to process.
        compute: The device and precision.
        postprocess: Applied to each batch on the device, before it is copied to the CPU.
    """
    network = _prepare_network(backbone, compute, len(indices))

    def load_pixels(batch_indices: Sequence[int]) -> list[Pixels]:
        """Return each view's pixels, of shape (batch, size, size, 3)."""
        views = [
            [render_view(image, view, backbone) for view in backbone.layout.views]
            for image in map(load_image, batch_indices)
        ]
        return list(map(np.stack, zip(*views, strict=True)))

    def compute_view_features(pixels: Pixels) -> Batch:
        images = backbone.normalize_pixels(torch.from_numpy(pixels).to(compute.device))
        outputs = network(images.to(compute.dtype))
        earlier_stages = [regions.float() for regions in outputs.pop("earlier_regions", [])]
        return {
            kind: _merge_stages(tensor.float(), earlier_stages, kind)
            for kind, tensor in outputs.items()
        }

    @torch.inference_mode()
    def compute_features(views: list[Pixels]) -> Batch:
        outputs = _merge_views(list(map(compute_view_features, views)))
        if not all(tensor.sum().isfinite() for tensor in outputs.values()):
            raise ZslbenchError("The backbone's features contain NaN or infinity.")
        if "regions" in outputs:
            outputs["regions"] = outputs["regions"].to(compute.stored_dtype)
        return {kind: tensor.contiguous().cpu() for kind, tensor in postprocess(outputs).items()}

    def process_batch(batch_indices: Sequence[int]) -> Batch:
        return compute_features(load_pixels(batch_indices))

    thread_count = torch.get_num_threads()
    initialize_thread = partial(torch.set_num_threads, 1)
    index_batches = batched(indices, _get_batch_size(backbone.size, compute))
    try:
        if compute.device.type == "cpu":
            yield from map_in_threads(process_batch, index_batches, thread_count, initialize_thread)
        else:
            batches = decode_batches(load_pixels, index_batches, len(indices), compute.device)
            with closing(batches):
                yield from map_in_threads(compute_features, batches, 1, initialize_thread)
    finally:
        torch.set_num_threads(thread_count)


def _prepare_network(backbone: Backbone, compute: Compute, image_count: int) -> nn.Module:
    """Move the network to the device, and return it or a faster equivalent."""
    network = backbone.network.to(compute.device, compute.dtype)
    nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
    uses_onednn = compute.device.type == "cpu" and torch.backends.mkldnn.is_available()
    should_fuse = compute.dtype == torch.float32 and image_count >= MIN_FUSED_IMAGE_COUNT
    if uses_onednn and should_fuse and isinstance(network, fx.GraphModule):
        shape = _get_batch_size(backbone.size, compute), backbone.size, backbone.size, 3
        return fuse_convolutions(network, torch.zeros(shape).permute(0, 3, 1, 2))
    return network


def _merge_stages(features: Tensor, earlier_stages: list[Tensor], kind: str) -> Tensor:
    """Prefix the channels of `features` with those of the earlier stages' regions, or their means.

    Each stage is L2-normalized, except for the pooled features of a single stage.
    """
    if kind != "regions":
        if not earlier_stages:
            return features
        earlier_stages = [regions.mean(dim=1) for regions in earlier_stages]
    stages = [functional.normalize(stage, dim=-1) for stage in [*earlier_stages, features]]
    return torch.cat(stages, dim=-1)


def _merge_views(batches: list[Batch]) -> Batch:
    """Concatenate the views' regions, and average their other features."""
    if len(batches) == 1:
        return batches[0]
    by_kind = {kind: [batch[kind] for batch in batches] for kind in batches[0]}
    return {
        kind: torch.cat(views, dim=1) if kind == "regions" else torch.stack(views).mean(dim=0)
        for kind, views in by_kind.items()
    }


def _get_batch_size(image_size: int, compute: Compute) -> int:
    """Return a batch size, which must divide `block_index.BLOCK_SIZE`."""
    if compute.device.type != "cpu":
        return 128 if image_size <= 256 else 32
    if image_size <= 32:
        return 32
    if compute.dtype == torch.float32:
        return 2 if image_size <= 256 else 1
    return 4
