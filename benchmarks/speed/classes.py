"""Measure how a whole run's cost grows with the number of classes, and check its time estimate.

    python -m benchmarks.speed.classes [--classes N]... [--full-schedule] [METHOD]...

The features are generated, and the number of samples is proportional to the number of classes.
Schedules are shortened unless `--full-schedule` is given. Times are CPU seconds on one thread, or
wall-clock seconds with more `--threads`.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.speed.paths import PRELOADED_MODULES, SHORT_OVERRIDES
from benchmarks.speed.processes import measure_process
from zslbench import api
from zslbench.data.archive import DatasetArchive, PooledFeatures, RegionFeatures, get_dataset_path
from zslbench.data.dataset import Dataset, Role
from zslbench.data.splits import random_splits
from zslbench.specs.method import MethodSpec

DATASET_NAME = "generated"
LATENT_SIZE = 32
CLASSES_PER_CLUSTER = 20
NOISE_STD = 1.0
SHORTER_OVERRIDES = SHORT_OVERRIDES | {
    "steps": 50,
    "stage1_steps": 50,
    "stage2_steps": 50,
    "checkpoints": 2,
    "stage1_checkpoints": 2,
    "stage2_checkpoints": 2,
    "synthetic": 30,
    "latents": 20,
    "pseudo_size": 20,
}


class DatasetShape(NamedTuple):
    class_count: int
    samples_per_class: int
    attribute_count: int
    region_count: int
    """1 stands for pooled features."""
    channel_count: int


class Measurement(NamedTuple):
    seconds: float
    estimated_seconds: float
    zsl_accuracy: float
    gigabytes: float

    def __str__(self) -> str:
        return (
            f"{self.seconds:.1f} s (estimate {self.estimated_seconds / self.seconds:.2f}x), "
            f"{self.gigabytes:.2f} GB, ZSL {self.zsl_accuracy:.1f}"
        )


def generate_dataset(shape: DatasetShape, home: Path) -> None:
    """Store clustered classes whose attributes and features depend on the same latent vectors."""
    rng = np.random.default_rng(0)

    def sample_normal(size: tuple[int, ...]) -> np.ndarray:
        return rng.standard_normal(size, dtype=np.float32)

    cluster_indices = np.arange(shape.class_count) // CLASSES_PER_CLUSTER
    latents = sample_normal((shape.class_count, LATENT_SIZE))
    latents += sample_normal(latents.shape)[cluster_indices]
    labels = np.arange(shape.class_count).repeat(shape.samples_per_class)

    def apply_random_layer(inputs: np.ndarray, output_size: int) -> np.ndarray:
        outputs = inputs @ sample_normal((LATENT_SIZE, output_size)) / LATENT_SIZE**0.5
        outputs += NOISE_STD * sample_normal(outputs.shape)
        return outputs.clip(min=0, out=outputs)

    class_vectors = apply_random_layer(latents, shape.attribute_count)
    sample_latents = latents[labels] + NOISE_STD * sample_normal((len(labels), LATENT_SIZE))
    region_latents = sample_latents[:, None].repeat(shape.region_count, axis=1)
    features = apply_random_layer(region_latents.reshape(-1, LATENT_SIZE), shape.channel_count)
    samples: PooledFeatures | RegionFeatures = PooledFeatures(features, DATASET_NAME)
    if shape.region_count > 1:
        regions_shape = len(labels), shape.region_count, shape.channel_count
        samples = RegionFeatures([features.reshape(regions_shape)], regions_shape, DATASET_NAME)
    path = get_dataset_path(DATASET_NAME, api.Workspace(home))
    path.parent.mkdir(parents=True)
    DatasetArchive.write(path, build_dataset(class_vectors.astype(float), labels), samples)


def build_dataset(class_vectors: np.ndarray, labels: np.ndarray) -> Dataset:
    """Split the classes and samples in the proportions of a custom dataset."""
    classes = [f"class{label}" for label in range(len(class_vectors))]
    files = [f"{index}.jpg" for index in range(len(labels))]
    novel_labels = random_splits.sample_novel_labels(classes, seed=0)
    sample_holdout = partial(random_splits.sample_holdout, files, labels, files)
    roles = np.where(np.isin(labels, novel_labels), Role.TEST_UNSEEN, Role.TRAINVAL)
    roles[sample_holdout(roles == Role.TRAINVAL, "test")] = Role.TEST_SEEN
    return Dataset(
        name=DATASET_NAME,
        classes=classes,
        attributes=[f"attribute{index}" for index in range(class_vectors.shape[1])],
        class_vectors=class_vectors,
        files=files,
        labels=labels,
        splits={"proposed": roles},
        validation_folds=random_splits.sample_validation_folds(classes, novel_labels, seed=0),
        held_out=sample_holdout(roles == Role.TRAINVAL, "validation"),
    )


def get_shot_count(spec: MethodSpec) -> int:
    """Return 1 for a method that has no zero-shot variant, and else 0."""
    return 0 if spec.get_variant(0).code else 1


def build_request(spec: MethodSpec, arguments: argparse.Namespace) -> api.Request:
    shots = get_shot_count(spec)
    names = spec.load_class(shots).get_hyperparameter_names()
    overrides = {} if arguments.full_schedule else SHORTER_OVERRIDES
    return api.Request(
        "table2",
        datasets=[DATASET_NAME],
        methods=[spec.name],
        shots=[shots],
        seeds=1,
        select=arguments.select,
        device="cpu",
        attribute_vectors="random",
        force=True,
        changes={key: value for key, value in overrides.items() if key in names},
    )


def execute_request(request: api.Request, home: Path, thread_count: int, output_path: Path) -> None:
    """Write the fields of a `Measurement` other than the memory. Call it in a child process."""
    torch.set_num_threads(thread_count)
    read_clock = time.process_time if thread_count == 1 else time.perf_counter
    workspace = api.Workspace(home, output_path.parent)
    # The estimate is calibrated on the same clock, so that other load does not affect the ratio.
    with patch("zslbench.training.cost_model.time", SimpleNamespace(perf_counter=read_clock)):
        preview = api.plan(request, workspace)
    start = read_clock()
    outcome = api.run(request, workspace)
    seconds = read_clock() - start
    assert outcome.finished, outcome.problems
    (cell,) = api.cells(workspace=workspace)
    estimated_seconds = sum(preview.seconds.values()) + preview.extraction_seconds
    output_path.write_text(json.dumps([seconds, estimated_seconds, cell.metrics["zsl"]]))


def measure_request(request: api.Request, home: Path, thread_count: int) -> Measurement:
    with tempfile.TemporaryDirectory() as results_directory:
        output_path = Path(results_directory, "measurement")
        job = partial(execute_request, request, home, thread_count, output_path)
        _, gigabytes = measure_process(job, "forkserver")
        seconds, estimated_seconds, zsl_accuracy = json.loads(output_path.read_text())
    return Measurement(seconds, estimated_seconds, zsl_accuracy, gigabytes)


def list_method_specs(names: list[str], has_regions: bool) -> list[MethodSpec]:
    """Return the named methods, or else all that run on the generated features."""
    if names:
        return list(map(MethodSpec.load, names))

    def is_applicable(spec: MethodSpec) -> bool:
        if spec.finetuned_only or not spec.get_variant(get_shot_count(spec)).code:
            return False
        method = spec.load_class(get_shot_count(spec)).model_construct()
        return not method.needs_dual_encoder and (has_regions or not method.needs_regions)

    return list(filter(is_applicable, MethodSpec.load_all()))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help="default: all that run on features")
    parser.add_argument("--classes", type=int, action="append", help="default: 200 and 2,000")
    parser.add_argument("--samples-per-class", type=int, default=5)
    parser.add_argument("--attributes", type=int, default=64)
    parser.add_argument("--regions", type=int, default=4, help="1 gives pooled features")
    parser.add_argument("--channels", type=int, default=256)
    parser.add_argument("--select", choices=["val", "last"], default="val")
    parser.add_argument("--full-schedule", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--directory", type=Path, help="keeps the datasets for later invocations")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    sizes = arguments.samples_per_class, arguments.attributes, arguments.regions, arguments.channels
    shapes = [DatasetShape(count, *sizes) for count in arguments.classes or (200, 2_000)]
    multiprocessing.set_forkserver_preload(PRELOADED_MODULES)
    print(*shapes, f"{'Full' if arguments.full_schedule else 'Shortened'} schedules", sep="\n")
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = (arguments.directory or Path(temporary_directory)).resolve()
        homes = [root / "-".join(map(str, shape)) for shape in shapes]
        for shape, home in zip(shapes, homes, strict=True):
            if not home.exists():
                measure_process(partial(generate_dataset, shape, home), "forkserver")
        for spec in list_method_specs(arguments.methods, arguments.regions > 1):
            request = build_request(spec, arguments)
            measurements = [measure_request(request, home, arguments.threads) for home in homes]
            growth = measurements[-1].seconds / measurements[0].seconds
            columns = "".join(str(measurement).rjust(48) for measurement in measurements)
            print(f"{spec.name:<22}{columns}{growth:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
