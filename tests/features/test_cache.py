"""Extracting features into the cache and reading them back."""

import shutil
from types import SimpleNamespace

import pytest
import timm
import torch
from torch.nn import functional

from tests.support.tensors import make_reference_transform
from zslbench.errors import ZslbenchError
from zslbench.features import cache, cache_writer
from zslbench.runtime.compute import Compute

RESNET = "test_resnet.r160_in1k"


def create_cache(workspace, precision="float32", image_size=None):
    return cache.FeatureCache(workspace, Compute.select("cpu", precision), image_size)


def load_regions(archive, workspace, backbone_name=RESNET, precision="float32"):
    features = create_cache(workspace, precision).load_features(archive, backbone_name, None)
    return torch.cat(list(features.regions.iter_chunks())).float()


@pytest.mark.parametrize(
    ("name", "options", "to_regions"),
    [
        (RESNET, {}, lambda maps: maps.flatten(2).mT),
        ("test_efficientnet.r160_in1k", {}, lambda maps: maps.flatten(2).mT),
        ("test_vit.r160_in1k", {"img_size": 224}, lambda tokens: tokens[:, 1:]),
        ("mambaout_femto.in1k", {}, lambda maps: maps.flatten(1, 2)),
    ],
)
def test_load_features_matches_reference_loop(archive, workspace, name, options, to_regions):
    model = timm.create_model(name, pretrained=True, **options).eval()
    transform = make_reference_transform(model)
    indices = [0, 17, 63]
    with archive.open_images() as load_image, torch.no_grad():
        images = torch.stack([transform(load_image(index)) for index in indices])
        expected = functional.normalize(to_regions(model.forward_features(images)), dim=2)
    actual = load_regions(archive, workspace, name)[indices]
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)


def test_bfloat16_features_are_close_and_cached_separately(archive, workspace):
    approximate = load_regions(archive, workspace, precision="bfloat16")
    expected = load_regions(archive, workspace)
    assert 0 < (approximate - expected).norm() / expected.norm() < 0.03


def test_extraction_resumes_at_last_block_and_is_not_repeated(archive, workspace, monkeypatch):
    expected = load_regions(archive, workspace)
    shutil.rmtree(workspace.home / "features")
    extract_features = cache_writer.extract_features
    start_indices = []

    def extract_with_interrupt(backbone, load_image, indices, compute):
        start_indices.append(indices[0])
        batches = extract_features(backbone, load_image, indices, compute)
        for batch_index, batch in enumerate(batches):
            if batch_index * len(batch["regions"]) == 40:
                raise KeyboardInterrupt
            yield batch

    monkeypatch.setattr(cache_writer, "extract_features", extract_with_interrupt)
    with pytest.raises(KeyboardInterrupt):
        load_regions(archive, workspace)
    for _ in range(2):
        assert torch.equal(load_regions(archive, workspace), expected)
    assert start_indices == [0, 32]


def test_extraction_checks_free_space_before_writing(archive, workspace, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(ZslbenchError, match="The feature cache needs"):
        load_regions(archive, workspace)
    assert not list(workspace.home.glob("features/*/*"))


@pytest.mark.parametrize(("name", "region_count"), [(RESNET, 9), ("test_vit.r160_in1k", 36)])
def test_cache_directory_depends_on_image_size(archive, workspace, name, region_count):
    features = create_cache(workspace, image_size=96).load_features(archive, name, None)
    assert features.regions.region_count == region_count
    directories = [
        create_cache(workspace, image_size=image_size).get_directory(archive, name, None)
        for image_size in (None, 224, 96)
    ]
    assert directories[0] == directories[1] != directories[2]
