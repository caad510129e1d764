"""Measure time and memory at DeepFashion's size, on generated files in its layout. Needs Linux.

python -m benchmarks.speed.scale [--channels N] [--samples N]... [--directory PATH]
"""

# Each measured process imports this module, and torch must not add to its time or memory.
__lazy_modules__ = [
    "torch",
    "zslbench.features.block_index",
    "zslbench.features.cache",
    "zslbench.features.weight_hashes",
    "zslbench.runtime.compute",
]

import argparse
import io
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from tabulate import tabulate

from benchmarks.speed.processes import measure_process
from zslbench import api
from zslbench.data import registry
from zslbench.data.io.sources import Sources
from zslbench.data.readers import deepfashion
from zslbench.features.block_index import BLOCK_SIZE
from zslbench.features.cache import FeatureCache
from zslbench.features.weight_hashes import write_weights_hash
from zslbench.runtime.compute import Compute
from zslbench.specs.dataset import DatasetSpec

SPEC = DatasetSpec.load("deepfashion")
FULL_SAMPLE_COUNT = 289_222
FULL_NOVEL_SAMPLE_COUNT = 51_472
FULL_TEST_SAMPLE_COUNT = 84_337
REGION_COUNT = 49


def generate_sources(directory: Path, sample_count: int) -> None:
    """Write annotations and images whose roles have the published proportions."""
    rng = np.random.default_rng(0)
    classes = [*SPEC.unseen, *SPEC.validation_folds[0], *(f"Seen{index}" for index in range(30))]
    attributes = [f"attribute {index}" for index in range(deepfashion.ATTRIBUTE_COUNT)]
    files = [f"img/Product_{index // 50}/img_{index % 50:08}.jpg" for index in range(sample_count)]
    novel_count = round(FULL_NOVEL_SAMPLE_COUNT * sample_count / FULL_SAMPLE_COUNT)
    test_count = round(FULL_TEST_SAMPLE_COUNT * sample_count / FULL_SAMPLE_COUNT)
    ranks = rng.permutation(sample_count)
    labels = np.where(ranks < novel_count, ranks % 10, 10 + ranks % 36)  # 10 novel and 36 seen.
    partitions = np.where(ranks < test_count, "test", "train")
    probabilities = 0.05 * rng.random((len(classes), len(attributes))) ** 8
    tokens = np.array([b"-1 ", b" 1 "])
    masks = (rng.random(len(attributes)) < probabilities[label] for label in labels)
    attribute_rows = (tokens[mask.astype(int)].tobytes().decode() for mask in masks)

    directory.mkdir()
    write_list(directory / "list_category_cloth.txt", "category_name", classes, [1] * len(classes))
    write_list(
        directory / "list_attr_cloth.txt", "attribute_name", attributes, [1] * len(attributes)
    )
    write_list(directory / "list_category_img.txt", "category_label", files, labels + 1)
    write_list(directory / "list_eval_partition.txt", "evaluation_status", files, partitions)
    write_list(directory / "list_attr_img.txt", "attribute_labels", files, attribute_rows)
    write_images(directory / "img.zip", files, rng)


def write_list(path: Path, header: str, keys: Sequence[object], values: Iterable[object]) -> None:
    """Write an annotation file: the row count, a header, and a line for each key."""
    with path.open("w") as file:
        file.write(f"{len(keys)}\n{header}\n")
        file.writelines(f"{key:<70} {value}\n" for key, value in zip(keys, values, strict=True))


def write_images(path: Path, names: Iterable[str], rng: np.random.Generator) -> None:
    """Write a zip archive that has a distinct file of one noise image under each of `names`."""
    pixels = rng.integers(256, size=(20, 14, 3), dtype=np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).resize((207, 300)).save(buffer, "JPEG")
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, buffer.getvalue() + name.encode())


def read_annotations(home: Path) -> None:
    with ExitStack() as stack:
        deepfashion.read(SPEC, Sources(sorted((home / "source").iterdir()), stack))


def prepare_dataset(home: Path) -> None:
    with patch("zslbench.data.validation._check_counts"):  # Only the full size has these counts.
        api.prepare(SPEC.name, sorted((home / "source").iterdir()), api.Workspace(home))


def fill_feature_cache(home: Path, channel_count: int, spec: DatasetSpec = SPEC) -> None:
    """Cache random region features for a prepared dataset, as if its backbone had run."""
    workspace = api.Workspace(home)
    archive = registry.load_dataset(spec, workspace)
    cache = FeatureCache(workspace, Compute.select())
    # A recorded hash is used if the backbone's weights cannot be loaded.
    write_weights_hash(workspace, spec.backbone, 224, "generated")
    train_indices = archive.dataset.get_test_partition().train
    directory = cache.get_directory(archive, spec.backbone, train_indices)
    block_file = cache.open_block_file(directory, "regions", archive)
    block = torch.rand(BLOCK_SIZE, REGION_COUNT, channel_count)
    block = torch.nn.functional.normalize(block, dim=2)
    sample_count = len(archive.dataset.files)
    block_file.require_weights("generated")
    with block_file.open_appender(np.arange(sample_count), block.shape[1:]) as append_batch:
        for start in range(0, sample_count, BLOCK_SIZE):
            append_batch(block[: sample_count - start])


def run_composer(home: Path) -> None:
    request = api.Request(
        "table2", datasets=[SPEC.name], methods=["composer"], seeds=1, attribute_vectors="random"
    )
    outcome = api.run(request, api.Workspace(home, home / "results"))
    assert outcome.finished, outcome.problems


def measure_size(home: Path, sample_count: int, channel_count: int) -> list[float]:
    """Return one row of the table, measured in the empty directory `home`."""
    generate_sources(home / "source", sample_count)
    reading_cost = measure_process(partial(read_annotations, home))
    preparation_cost = measure_process(partial(prepare_dataset, home))
    measure_process(partial(fill_feature_cache, home, channel_count))
    cache_gigabytes = sample_count * REGION_COUNT * channel_count * 2 / 1e9
    run_cost = measure_process(partial(run_composer, home))
    return [sample_count, *reading_cost, *preparation_cost, cache_gigabytes, *run_cost]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channels", type=int, default=256, help="a ResNet has 2,048")
    parser.add_argument("--samples", type=int, action="append", help="default: 1/4, 1/2 and all")
    parser.add_argument("--directory", type=Path, help="on a disk with space for the features")
    arguments = parser.parse_args()
    rows = []
    for sample_count in arguments.samples or [FULL_SAMPLE_COUNT // n for n in (4, 2, 1)]:
        with tempfile.TemporaryDirectory(dir=arguments.directory) as home:
            rows.append(measure_size(Path(home), sample_count, arguments.channels))
    headers = ["Samples", "Annotations s", "GB", "Whole prepare s", "GB"]
    headers += ["Cache GB", "Composer (val) s", "GB"]
    print(f"DeepFashion's layout, with {REGION_COUNT} × {arguments.channels} features\n")
    print(tabulate(rows, headers, floatfmt=".2f", intfmt=","))


if __name__ == "__main__":
    main()
