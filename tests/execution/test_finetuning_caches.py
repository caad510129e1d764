"""The features that the fine-tuned setting extracts and keeps."""

import numpy as np
import pytest

from zslbench import api
from zslbench.execution import finetuning
from zslbench.features.block_index import list_written_samples
from zslbench.results.store import ResultStore

CHANGES = {"finetune_head_steps": 2, "finetune_steps": 1, "stage1_steps": 2}


def run_finetuned(workspace, **options):
    request = api.Request(
        "table3",
        "finetuned",
        ["birds"],
        ["no-comp"],
        seeds=1,
        changes=CHANGES,
        precision="float32",
        image_size=64,
        **options,
    )
    assert api.run(request, workspace).finished
    (result,) = ResultStore(workspace.results).load_results("table3").values()
    return result


def list_cached_regions(workspace):
    """Return the file name, whether its backbone is fine-tuned, and the samples, of each file."""
    return sorted(
        (path.name, "-finetuned-" in str(path), sorted(list_written_samples(path).tolist()))
        for path in workspace.home.glob("features/**/*regions.bin")
    )


@pytest.fixture
def dataset(synthetic_cub):
    return api.prepare("birds", synthetic_cub.sources)


def test_large_dataset_keeps_less_and_trains_the_same_backbone(dataset, workspace, monkeypatch):
    trainval = dataset.get_test_partition().train.tolist()
    all_samples = np.arange(len(dataset.files)).tolist()
    expected = run_finetuned(workspace)
    (_, is_finetuned, warmup_samples), *finetuned_files = list_cached_regions(workspace)
    assert not is_finetuned and set(warmup_samples) < set(trainval)
    assert finetuned_files == [("regions.bin", True, all_samples), ("regions.bin", True, trainval)]

    api.clean(["features", "work"], workspace)
    monkeypatch.setattr(finetuning, "LARGE_CACHE_BYTES", 0)
    actual = run_finetuned(workspace, force=True)
    assert list_cached_regions(workspace) == [
        ("quantized_regions.bin", True, trainval),
        ("regions.bin", True, all_samples),
    ]
    assert actual.weights_hash == expected.weights_hash

    api.clean(["features"], workspace)
    assert not list(workspace.home.glob("features/*"))
