"""Extracting only requested samples, and only images that no dataset has cached."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.support.datasets import make_jpeg
from tests.support.files import corrupt_byte
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.data.dataset import Dataset
from zslbench.features import cache_writer
from zslbench.features.block_index import NO_INDICES
from zslbench.features.cache import FeatureCache
from zslbench.runtime.compute import Compute

BACKBONE = "test_resnet.r160_in1k"


@pytest.fixture
def extracted_indices(monkeypatch):
    calls = []
    extract_features = cache_writer.extract_features

    def record_and_extract(backbone, load_image, indices, *arguments, **options):
        calls.append(list(indices))
        return extract_features(backbone, load_image, indices, *arguments, **options)

    monkeypatch.setattr(cache_writer, "extract_features", record_and_extract)
    return calls


@pytest.fixture
def cache(workspace):
    return FeatureCache(workspace, Compute.select("cpu", "float32"), image_size=32)


def write_archive(cache, name, image_seeds, boxes=None):
    zeros = np.zeros(len(image_seeds), np.int64)
    files = [f"{name}-{index}.jpg" for index in range(len(zeros))]
    dataset = Dataset(
        name, ["class"], [], np.zeros((1, 1)), files, zeros, {"proposed": zeros}, [], zeros > 0
    )
    dataset = replace(dataset, boxes=None if boxes is None else np.array(boxes))
    path = get_dataset_path(name, cache.workspace)
    return DatasetArchive.write(path, dataset, enumerate(map(make_jpeg, image_seeds)))


def load_features(cache, archive, indices=None, pooled=False):
    indices = None if indices is None else np.array(indices)
    return cache.load_features(archive, BACKBONE, NO_INDICES, pooled, None, indices).regions


def read_all(features):
    return torch.cat(list(features.iter_chunks()))


def test_only_requested_samples_are_extracted_and_readable(cache, extracted_indices):
    archive = write_archive(cache, "first", range(6))
    features = load_features(cache, archive, [4, 1, 4])
    expected = features.get_batch(torch.tensor([1, 4]))
    with pytest.raises(IndexError, match="sample 5 were not extracted"):
        features.get_subset(np.array([4, 5])).get_batch(torch.tensor([0, 1]))
    with pytest.raises(IndexError, match="sample 0 were not extracted"):
        features.get_regions_at(torch.tensor([0]), torch.tensor([[0]]))

    assert torch.equal(read_all(load_features(cache, archive))[[1, 4]], expected)
    pooled = read_all(load_features(cache, archive, pooled=True))[:, 0]
    assert np.array_equal(cache.load_pooled_array(archive, BACKBONE, NO_INDICES), pooled)
    assert extracted_indices == [[1, 4], [0, 2, 3, 5]]


def test_regions_and_pooled_features_in_different_row_orders_are_aligned(cache):
    archive = write_archive(cache, "first", range(4))
    load_features(cache, archive, [3], pooled=True)
    combined = load_features(cache, archive).with_pooled_features(
        load_features(cache, archive, pooled=True)
    )
    regions, pooled = combined.get_subset(np.array([3, 0, 2])).split_pooled_features()
    expected = torch.nn.functional.normalize(read_all(pooled), dim=2)  # The grid is 1 × 1.
    torch.testing.assert_close(read_all(regions), expected, atol=1e-3, rtol=0)


def test_same_images_under_another_name_share_a_directory(cache, extracted_indices):
    load_features(cache, write_archive(cache, "first", range(3)), [0, 1])
    load_features(cache, write_archive(cache, "second", range(3)))
    assert extracted_indices == [[0, 1], [2]]
    assert len(list(cache.workspace.home.glob("features/*"))) == 1


def test_reordered_subset_is_copied_and_only_new_images_are_extracted(cache, extracted_indices):
    first = write_archive(cache, "first", range(5))
    second = write_archive(cache, "second", [3, 9, 0, 3, 2])
    load_features(cache, first, [3, 4])
    load_features(cache, first, [0])
    for pooled in (False, True):
        expected = load_features(cache, first, [0, 3], pooled).get_batch(torch.tensor([3, 0, 3]))
        actual = read_all(load_features(cache, second, pooled=pooled))
        assert torch.equal(actual[[0, 2, 3]], expected)
    assert extracted_indices == [[3, 4], [0], [1, 4]]


def test_match_images_compares_boxes_bit_depths_and_bytes(cache):
    small, large = [1, 1, 9, 9], [1, 1, 12, 12]
    first = write_archive(cache, "first", [0, 0, 1], [small, large, small])
    second = write_archive(cache, "second", [0, 1, 2], [large, large, small])
    indices = np.arange(3)

    def list_matches(archive):
        return np.stack(archive.match_images(indices, first, indices), axis=1).tolist()

    assert list_matches(second) == [[0, 1]]
    assert list_matches(write_archive(cache, "whole", [0, 1, 2])) == []
    assert list_matches(replace(second, min_bit_depth=12)) == []
    second.content_hashes[2] = first.content_hashes[2]  # A CRC collision.
    assert list_matches(second) == [[0, 1]]


def test_corrupt_features_of_another_dataset_are_not_copied(cache, extracted_indices):
    load_features(cache, write_archive(cache, "first", range(3)))
    corrupt_byte(next(cache.workspace.home.glob("features/*/regions.bin")))
    load_features(cache, write_archive(cache, "second", [1, 0]))
    assert extracted_indices == [[0, 1, 2], [0, 1]]
