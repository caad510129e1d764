"""Result ids, RNG streams and stored keys, as release 0.7.0 (commit bf53f12) computed them.

Never record the files in `golden/` again. A deliberate change is listed in this module.
"""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors

from tests.support.runs import FAST_OVERRIDES
from zslbench import api
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.data.splits.shots import add_shots

GOLDEN = Path(__file__).parent / "golden"
DATASETS = ["cub", "awa2", "sun", "apy", "deepfashion", "cdigits", "custom"]
IMAGES_PER_CLASS = 6
RELEASED_DEMO_METHODS = ["gpfr", "no-comp", "self-calibration", "random", "composer"]
REVISED_METHODS = {"apn", "lfgaa", "composer-plus", "gpfr"}
"""Methods whose scores were changed after the release, so that their ids must differ."""
RETIRED_RNG_STREAMS = {"means"}
RETIRED_KEYS = {"model tensors": {"recogniser.offsets"}}
"""Keys that are still read, and no longer written."""


def load_golden(name):
    return json.loads((GOLDEN / f"{name}.json").read_text("utf-8"))


def encode_image(index):
    """Return a PPM file, whose bytes depend on no library's version."""
    return b"P6 8 8 255 " + np.random.RandomState(index).bytes(8 * 8 * 3)


def prepare_custom_dataset(directory, class_count, attribute_count):
    names = [f"class{label:02}" for label in range(class_count)]
    for index in range(class_count * IMAGES_PER_CLASS):
        path = directory / "images" / names[index // IMAGES_PER_CLASS] / f"{index:03}.ppm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_image(index))
    vectors = np.random.RandomState(0).randint(1, 9, (class_count, attribute_count)) / 8
    rows = [["class", *(f"a{index}" for index in range(attribute_count))]]
    rows += [[name, *map(str, row)] for name, row in zip(names, vectors.tolist(), strict=True)]
    (directory / "attributes").write_text("\n".join(map(",".join, rows)))
    (directory / "unseen").write_text("\n".join(names[-2:]))
    return api.prepare("custom", **{x: directory / x for x in ("images", "attributes", "unseen")})


@pytest.fixture
def small_dataset(tmp_path, untrained_backbones):
    return prepare_custom_dataset(tmp_path, class_count=8, attribute_count=4)


@pytest.fixture
def store_under_name(tmp_path, workspace):
    """Store a synthetic dataset under a published name, which selects the hyperparameters."""

    def store_dataset(name):
        attribute_count = 30 if name in ("cdigits", "cmnist") else 312
        dataset = prepare_custom_dataset(tmp_path, class_count=60, attribute_count=attribute_count)
        indices = np.arange(len(dataset.files))
        splits = dataset.splits | {
            "standard": np.where(dataset.labels < 3, 2, 0),
            "supervised": (indices % IMAGES_PER_CLASS == 0).astype(int),
        }
        if name != "custom":
            images = [(index, encode_image(index)) for index in indices.tolist()]
            renamed = replace(dataset, name=name, splits=splits)
            DatasetArchive.write(get_dataset_path(name, workspace), renamed, images)

    return store_dataset


def plan_ids(table, **options):
    preview = api.plan(api.Request(table, seeds=1, device="cpu", precision="float32", **options))
    assert preview.problems == []
    return sorted(preview.runs)


def assert_released_ids(name, actual_ids):
    def is_revised(run_id):
        return any(f"-{method}-seed" in run_id for method in REVISED_METHODS)

    released_ids = load_golden("result_ids")[name]
    assert len(actual_ids) == len(released_ids)
    assert set(released_ids) - set(actual_ids) == set(filter(is_revised, released_ids))


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize(
    ("setting", "shots"), [("pretrained", 0), ("pretrained", 1), ("finetuned", 0)]
)
def test_result_ids_of_every_method(dataset, setting, shots, store_under_name):
    store_under_name(dataset)
    methods = load_golden("methods")[f"{setting} {shots}"]
    options = {"datasets": [dataset], "methods": methods, "backbone": "resnet18.a1_in1k"}
    actual_ids = plan_ids("table2", setting=setting, shots=[shots], **options)
    assert_released_ids(f"{dataset} {setting} {shots}", actual_ids)


@pytest.mark.parametrize(
    ("table", "dataset", "options"),
    [
        ("gpfr-recognition", "cub", {}),
        ("cmnist-zeroshot", "cmnist", {"changes": {"seen_classes": 20, "tested_classes": 10}}),
        ("cmnist-supervised", "cmnist", {"changes": {"seen_classes": 60, "train_samples": 120}}),
        ("leaderboard", "cub", {"methods": ["eszsl", "composer-plus"], "select": "last"}),
        ("table3", "cub", {"image_size": 96, "changes": {"lr": "0.01"}}),
        ("demo", "cdigits", {"methods": RELEASED_DEMO_METHODS}),
    ],
)
def test_result_ids_of_other_tables(table, dataset, options, store_under_name):
    store_under_name(dataset)
    assert_released_ids(table, plan_ids(table, datasets=[dataset], **options))


def run_briefly(table, methods, override_keys=(), **options):
    changes = {key: FAST_OVERRIDES[key] for key in override_keys}
    defaults = {"backbone": "test_resnet", "image_size": 64, "seeds": 1, "select": "last"}
    request = api.Request(table, datasets=["custom"], methods=methods, changes=changes)
    assert api.run(replace(request, **defaults | options)).problems == []


def test_first_draw_of_each_rng_stream(small_dataset, monkeypatch):
    first_draws, default_rng = {}, np.random.default_rng

    def record_stream(entropy):
        if isinstance(entropy, list) and len(entropy) > 2:
            name = bytes(entropy[1:]).decode()
            first_draws[name] = int(default_rng(entropy).integers(1 << 62))
        return default_rng(entropy)

    monkeypatch.setattr(np.random, "default_rng", record_stream)
    methods = ["fixed-s", "attribute-gans", "composer-plus", "gpfr", "dap", "f-clswgan"]
    methods += ["cada-vae", "am3", "weight-imprint", "composer"]
    run_briefly("table2", methods, FAST_OVERRIDES, setting="finetuned", shots=[0, 1])
    run_briefly("gpfr-recognition", ["gpfr"], ["epochs"])
    released = load_golden("rng_streams")
    expected = {name: released[name] for name in released.keys() - RETIRED_RNG_STREAMS}
    assert {name: first_draws.get(name) for name in expected} == expected


def test_sampled_splits_and_shots(small_dataset):
    sample_hashes = list(range(len(small_dataset.files)))
    actual = {
        "test": small_dataset.get_test_partition().test.tolist(),
        "validation": small_dataset.get_validation_partition().test.tolist(),
        "shots": add_shots(
            small_dataset.get_test_partition(), small_dataset, sample_hashes, 2, 0
        ).shots,
    }
    assert {k: np.ravel(x).tolist() for k, x in actual.items()} == load_golden("splits")


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key at any depth. List items share their list's path."""
    if isinstance(value, list):
        return {path for item in value for path in list_key_paths(item, prefix)}
    paths = set()
    for key, item in value.items() if isinstance(value, dict) else ():
        paths |= {prefix + key} | list_key_paths(item, f"{prefix}{key}.")
    return paths


def test_keys_of_each_stored_format(small_dataset, workspace, tmp_path):
    stages = ["stage1_steps", "stage2_steps"]
    finetuning = ["finetune_head_steps", "finetune_steps"]
    run_briefly("leaderboard", ["no-comp"], stages[:1] + finetuning, setting="finetuned")
    run_briefly("composer-pictures", ["composer"], stages, select="val")
    run_briefly("gpfr-recognition", ["gpfr"], ["epochs"])
    run_briefly("table1", [])
    documents = [json.loads(path.read_bytes()) for path in workspace.results.rglob("*.json")]
    with zipfile.ZipFile(get_dataset_path("custom", workspace)) as archive:
        documents.append(json.loads(archive.read("dataset.json")))
        actual = {"dataset members": {name.partition("/")[0] for name in archive.namelist()}}
    for method, keys in {"composer-plus": ["steps"], "composer": stages}.items():
        options = {"backbone": "test_resnet", "changes": {key: FAST_OVERRIDES[key] for key in keys}}
        path = api.train("custom", tmp_path / method, method=method, image_size=64, **options)
        with safetensors.safe_open(path, "np") as file:
            documents.append(json.loads(file.metadata()["zslbench"]))
            names = {name for name in list(file.keys()) if not name.startswith("backbone.model.")}
        actual.setdefault("model tensors", set()).update(names)
    for document in documents:
        actual.setdefault(document["format"], set()).update(list_key_paths(document))
    # Not every build of torch reports its memory.
    actual["zslbench result"].add("content.cost.peak_megabytes")
    for name, released_keys in load_golden("stored_keys").items():
        assert set(released_keys) - actual[name] == RETIRED_KEYS.get(name, set()), name
