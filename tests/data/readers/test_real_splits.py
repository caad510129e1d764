"""The readers on the real annotations. Only CUB has real images; the others get blank ones."""

import csv
import io
from functools import cache

import numpy as np
import pytest
import scipy.io
from PIL import Image

from tests.support import layouts
from tests.support.runs import to_source_options
from zslbench import api
from zslbench.data.dataset import normalize_rows
from zslbench.data.io.images import check_image
from zslbench.features.attribute_vectors import AttributeVectors
from zslbench.specs.dataset import DatasetSpec
from zslbench.storage.hashing import compute_hash

RELEASES = [
    *((directory, "xlsa17/data") for directory in ("CUB", "AWA2", "SUN", "APY")),
    *((directory, "xlsa17_older/2018-01") for directory in ("AWA2", "SUN")),
    *((directory, "xlsa17_older/2019-09") for directory in ("CUB", "APY")),
]
IMAGE_PREFIXES = {"AWA2": "Animals_with_Attributes2/JPEGImages/", "SUN": "images/", "APY": ""}
STANDARD_ROLES = {"seen": "trainval", "unseen": "test_unseen"}
BOX_COLUMNS = ("xmin", "ymin", "xmax", "ymax")


@pytest.fixture(scope="module", autouse=True)
def check_each_image_once():
    """Memoize the check of an image, since the blank ones are equal and releases share images."""
    bit_depth_by_key = {}

    def check_new_image(data, name, boxes):
        key = compute_hash(data), str(boxes)
        if key not in bit_depth_by_key:
            bit_depth_by_key[key] = check_image(data, name, boxes)
        return bit_depth_by_key[key]

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("zslbench.data.archive_writer.check_image", check_new_image)
        yield


def read_tsv(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@cache
def encode_blank_image(side):
    buffer = io.BytesIO()
    Image.new("L", (side, side)).save(buffer, "JPEG")
    return buffer.getvalue()


def write_blank_images(path, prefix, rows):
    """Write an archive with an image for each file in `rows`, large enough for all its boxes."""
    sides = {}
    for row in rows:
        side = max(int(row.get(column, 1)) for column in BOX_COLUMNS)
        sides[row["file"]] = max(side, sides.get(row["file"], 0))
    members = {prefix + file: encode_blank_image(side) for file, side in sides.items()}
    path.write_bytes(layouts.encode_download(path.name, members))
    return path


def assert_fold_matches_list(dataset, fold, list_path):
    assert {dataset.classes[label] for label in fold} == set(list_path.read_text().split())


@pytest.mark.parametrize(("directory", "release"), RELEASES)
def test_reader_matches_reference_classes_and_roles(real_data, cli, tmp_path, directory, release):
    name = directory.lower()
    rows = read_tsv(real_data / "derived" / directory / "samples.tsv")
    sources = [real_data / directory, real_data / release]
    if directory in IMAGE_PREFIXES:
        sources.append(write_blank_images(tmp_path / "blank.zip", IMAGE_PREFIXES[directory], rows))
    cli("prepare", name, *to_source_options(sources))
    columns = [column for column in ("file", "class", *BOX_COLUMNS) if column in rows[0]]
    roles_by_split = {
        "proposed": [row["ps"] for row in rows],
        "standard": [STANDARD_ROLES[row["ss"]] for row in rows],
    }
    for split, roles in roles_by_split.items():
        actual = list(csv.DictReader(io.StringIO(cli("samples", name, "--split", split).stdout)))
        assert actual == [
            {column: row[column] for column in columns} | {"role": role}
            for row, role in zip(rows, roles, strict=True)
        ]

    dataset = api.load(name)
    assert (dataset.labels + 1).tolist() == [int(row["label"]) for row in rows]
    variables = scipy.io.loadmat(real_data / release / directory / "att_splits.mat")
    unit_vectors = normalize_rows(dataset.class_vectors)
    np.testing.assert_allclose(unit_vectors, variables["att"].T, atol=1e-12)
    for number, fold in enumerate(dataset.validation_folds, 1):
        list_path = real_data / "xlsa17/data" / directory / f"valclasses{number}.txt"
        assert_fold_matches_list(dataset, fold, list_path)

    partition = dataset.get_validation_partition()
    trainval_loc = set(variables["trainval_loc"].ravel())
    assert set(np.union1d(partition.train, partition.test) + 1) == trainval_loc
    if "val_loc" in variables:
        val_loc = set(variables["val_loc"].ravel())
        novel_indices = partition.test[partition.novel[partition.test_labels]]
        assert set(novel_indices + 1) == val_loc & trainval_loc
        assert (val_loc <= trainval_loc) == ("2018" not in release)
    if directory in ("SUN", "APY"):
        attribute_labels = dataset.attribute_labels().astype(float)
        class_means = [
            attribute_labels[dataset.labels == label].mean(axis=0)
            for label in range(len(dataset.classes))
        ]
        np.testing.assert_allclose(class_means, dataset.class_vectors, atol=3e-4)
    if directory == "AWA2":
        assert dataset.class_vectors[0, :4].tolist() == [-1] * 4


@pytest.mark.parametrize(
    ("name", "directory", "release"),
    [("awa1", "AWA1", "xlsa17/data"), ("sun", "SUN", "xlsa17_older/2018-01")],
)
def test_feature_dataset_with_2018_split_validates_without_test_samples(
    real_data, tmp_path, name, directory, release
):
    rows = read_tsv(real_data / "derived" / directory / "samples.tsv")
    labels = np.array([[int(row["label"])] for row in rows], dtype=np.uint16)
    features_path = tmp_path / "res101.mat"
    features_path.write_bytes(layouts.encode_mat(features=labels.T.astype(float), labels=labels))
    split_path = real_data / release / directory / "att_splits.mat"
    (tmp_path / "att_splits.mat").write_bytes(split_path.read_bytes())
    dataset = api.prepare(name, features_path)
    expected = [(row["class"], row["ps"]) for row in rows]
    assert [sample[1:] for sample in dataset.samples()] == expected
    list_path = real_data / "xlsa17/data" / directory / "valclasses1.txt"
    assert_fold_matches_list(dataset, dataset.validation_folds[0], list_path)
    standard_roles = [role for *_, role in dataset.samples("standard")]
    assert standard_roles == [STANDARD_ROLES[row["ss"]] for row in rows]
    assert dataset.statistics() == DatasetSpec.load(name).counts
    partition = dataset.get_validation_partition()
    assert {rows[index]["ps"] for index in [*partition.train, *partition.test]} == {"trainval"}


def test_flo_matches_reference_classes_and_roles(real_data, tmp_path):
    rows = read_tsv(real_data / "derived/FLO/samples.tsv")
    images_path = write_blank_images(tmp_path / "blank.zip", "", rows)
    dataset = api.prepare("flo", [real_data / "FLO", images_path])
    assert dataset.samples() == [(row["file"], row["class"], row["ps"]) for row in rows]
    assert (dataset.labels + 1).tolist() == [int(row["label"]) for row in rows]
    variables = scipy.io.loadmat(real_data / "FLO/att_splits.mat")
    np.testing.assert_array_equal(dataset.class_vectors, variables["att"].T)
    validation_labels = dataset.labels[variables["val_loc"].ravel() - 1]
    assert set(validation_labels) == set(dataset.validation_folds[0])


def test_deepfashion_matches_reference_classes_and_attribute_names(
    real_data, definitions, tmp_path
):
    spec_path = definitions / "splits" / "deepfashion.yaml"
    spec_path.write_text(spec_path.read_text().replace("204885", "72").replace("84337", "66"))
    rows = read_tsv(real_data / "derived/DeepFashion/classes.tsv")
    layout = layouts.build_deepfashion(
        categories=[row["class"] for row in rows],
        empty_categories=[row["class"] for row in rows if row["role"] == "empty"],
    )
    del layout.files["list_category_cloth.txt"], layout.files["list_attr_cloth.txt"]
    sources = [real_data / "DeepFashion", *layout.write_downloads(tmp_path)]
    dataset = api.prepare("deepfashion", sources)
    actual_roles = {
        name: "unseen" if is_novel else "seen"
        for name, is_novel in zip(dataset.classes, dataset.get_test_partition().novel, strict=True)
    }
    assert actual_roles == {row["class"]: row["role"] for row in rows if row["role"] != "empty"}
    assert dataset.statistics() == DatasetSpec.load("deepfashion").counts
    assert "grunge" in dataset.all_attributes
    assert sum(" " in name for name in dataset.all_attributes) == 322
    vectors_path = real_data / "attribute_vectors" / "DeepFashion.npy"
    assert AttributeVectors.from_option(str(vectors_path), dataset).file_vectors.shape == (300, 300)
