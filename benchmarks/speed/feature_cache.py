"""Time writing and verifying the feature cache, and measure its peak size under fine-tuning.

python -m benchmarks.speed.feature_cache [--only rates|size] [--directory PATH]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from tabulate import tabulate

from benchmarks.speed import scale
from zslbench import api
from zslbench.execution import finetuning
from zslbench.features import cache_writer
from zslbench.features.block_file import BlockFile
from zslbench.features.block_index import list_written_samples
from zslbench.features.paths import QUANTIZED_KIND, get_values_path
from zslbench.features.quantization import PARAMETER_BYTES
from zslbench.methods.composer.finetuning import Finetuning

CHANNEL_COUNT = 2_048
BATCH_SIZE = 128
BATCH_COUNT = 64
BYTES_PER_SAMPLE = {
    "regions": scale.REGION_COUNT * CHANNEL_COUNT * 2,
    QUANTIZED_KIND: scale.REGION_COUNT * (CHANNEL_COUNT + PARAMETER_BYTES),
    "pooled": CHANNEL_COUNT * 4,
}
"""With a ResNet-50 or ResNet-101 at 224 pixels."""
SCALE_DIVISOR = 20
"""It divides DeepFashion's sample count, and the number of warm-up steps."""


def measure_rates(function: Callable[[], object]) -> list[float]:
    """Return the samples per second: elapsed, of CPU time, and of this thread's CPU time."""
    clocks = time.perf_counter, time.process_time, time.thread_time
    starts = [clock() for clock in clocks]
    function()
    seconds = [clock() - start for clock, start in zip(clocks, starts, strict=True)]
    return [BATCH_SIZE * BATCH_COUNT / duration for duration in seconds]


def print_rates(directory: Path) -> None:
    sample_count = BATCH_SIZE * BATCH_COUNT
    regions = torch.rand(BATCH_SIZE, scale.REGION_COUNT, CHANNEL_COUNT)
    batch = {"regions": regions.bfloat16(), "pooled": regions.mean(dim=1)}

    def open_files() -> dict[str, BlockFile]:
        return {
            kind: BlockFile(get_values_path(directory, kind), sample_count, values.dtype)
            for kind, values in batch.items()
        }

    batches = (batch for _ in range(BATCH_COUNT))
    write = partial(cache_writer.write_batches, open_files(), np.arange(sample_count), batches)
    rows = [["Writing", *measure_rates(write)], ["Verifying", *measure_rates(open_files)]]
    headers = ["Samples per second", "Elapsed", "CPU time", "CPU time of the caller"]
    print(tabulate(rows, headers, floatfmt=",.0f"), end="\n\n")


def count_cached_samples(home: Path) -> dict[str, int]:
    """Return the number of rows of each kind, over all feature directories."""
    directories = list(home.glob("features/*"))
    return {
        kind: sum(len(list_written_samples(get_values_path(path, kind))) for path in directories)
        for kind in BYTES_PER_SAMPLE
    }


def print_sizes(home: Path) -> None:
    """Fine-tune a tiny backbone on a fraction of DeepFashion, and extrapolate the row counts."""
    scale.generate_sources(home / "source", scale.FULL_SAMPLE_COUNT // SCALE_DIVISOR)
    scale.prepare_dataset(home)
    write_batches = cache_writer.write_batches
    rows = []

    def write_and_count(*arguments: Any) -> None:
        write_batches(*arguments)
        counts = count_cached_samples(home)
        byte_count = sum(count * BYTES_PER_SAMPLE[kind] for kind, count in counts.items())
        rows.append([len(arguments[1]), *counts.values(), byte_count * SCALE_DIVISOR / 1e9])

    head_step_count = Finetuning.from_overrides({}).finetune_head_steps
    changes = {"finetune_head_steps": head_step_count // SCALE_DIVISOR}
    changes |= {"finetune_steps": 2, "stage1_steps": 10, "stage2_steps": 10}
    request = api.Request(
        "table2",
        "finetuned",
        [scale.SPEC.name],
        ["composer"],
        backbone="test_resnet.r160_in1k",
        image_size=64,
        attribute_vectors="random",
        seeds=1,
        changes=changes,
    )
    with (
        patch.object(cache_writer, "write_batches", write_and_count),
        patch.object(finetuning, "LARGE_CACHE_BYTES", 0),
    ):
        outcome = api.run(request, api.Workspace(home, home / "results"))
    assert outcome.finished, outcome.problems
    print(f"The cache after each extraction, with 1/{SCALE_DIVISOR} of DeepFashion's samples\n")
    headers = ["Extracted", *BYTES_PER_SAMPLE, "GB at full size"]
    print(tabulate(rows, headers, floatfmt=".1f", intfmt=","))


def main() -> None:
    parts = {"rates": print_rates, "size": print_sizes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--directory", type=Path, help="on the disk to measure, with 2 GB free")
    arguments = parser.parse_args()
    for name, print_part in parts.items():
        if arguments.only in (None, name):
            with tempfile.TemporaryDirectory(dir=arguments.directory) as directory:
                print_part(Path(directory))


if __name__ == "__main__":
    main()
