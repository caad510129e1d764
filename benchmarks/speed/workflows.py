"""Measure tuning, external scores and features, class vectors, calibrated models and comparisons.

    python -m benchmarks.speed.workflows [--input NAME]... [--through api|cli]... [JOB]...

It has the datasets and options of `benchmarks.speed.paths`. It downloads a small backbone and the
default sentence encoder.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.speed.paths import (
    DATASET_PATHS,
    Job,
    execute_request,
    format_options,
    measure_jobs,
)
from zslbench import api

BACKBONE_OPTIONS = {"backbone": "test_resnet.r160_in1k", "image_size": 32}
TRAINING_STEP_COUNT = 200
CHANNEL_COUNT = 256
CLASS_VECTOR_LENGTH = 768
SENTENCES_PER_CLASS = 5
UNKNOWN_VALUE_FRACTION = 0.3
TRIAL_COUNT = 5
SEED_COUNT = 3
ESZSL_OVERRIDES = {"alpha": 1, "gamma": 1}
MODEL = "calibrated"
IMAGE = "images/c0/0.jpg"


def write_label_list() -> None:
    paths = Path(DATASET_PATHS["images"]).glob("*/*.jpg")
    rows = [
        {"file": f"{path.parent.name}/{path.name}", "class": path.parent.name} for path in paths
    ]
    pd.DataFrame(rows).to_csv("labels.csv", index=False)


def write_feature_file() -> None:
    """Write pooled features in an order that `prepare` has to match by file name."""
    rng = np.random.default_rng(0)
    files = rng.permutation(api.load("noise").files)
    features = rng.random((len(files), CHANNEL_COUNT), dtype=np.float32)
    np.savez("features.npz", features=features, files=files)


def write_score_files(seed: int = 0) -> None:
    rng, dataset = np.random.default_rng(seed), api.load("pooled")
    for split in ("proposed", "validation"):
        samples = dataset.samples(split)
        files = rng.permutation([file for file, _, role in samples if role != "trainval"])
        classes = sorted({name for _, name, _ in samples})
        scores = rng.random((len(files), len(classes)), dtype=np.float32)
        np.savez(f"{split}.npz", scores=scores, files=files, classes=classes)


def evaluate_two_methods() -> None:
    for index in range(2 * SEED_COUNT):
        write_score_files(index)
        name, seed = ("first", "second")[index % 2], index // 2
        api.evaluate("pooled", "proposed.npz", name, seed=seed)


def write_class_vector_files() -> None:
    classes = api.load("pooled").classes
    vectors = np.random.default_rng(0).normal(size=(len(classes), CLASS_VECTOR_LENGTH))
    pd.DataFrame(vectors.round(5), classes).to_csv("vectors.csv", header=False)
    rows = [
        f"{name}\tThe animal {name} has {count} spots."
        for name in classes
        for count in range(SENTENCES_PER_CLASS)
    ]
    Path("sentences.txt").write_text("\n".join(rows))


def write_added_classes() -> None:
    """Write as many new classes as the dataset has, with some unknown values."""
    rng, dataset = np.random.default_rng(0), api.load("noise")
    names = [f"new {name}" for name in dataset.classes]
    values = rng.random((len(names), len(dataset.attributes))).round(2)
    values[rng.random(values.shape) < UNKNOWN_VALUE_FRACTION] = np.nan
    pd.DataFrame(values, names, dataset.attributes).to_csv("added.csv", index_label="class")


def extract_training_features() -> None:
    options: dict[str, Any] = {"changes": {"steps": 1}, "select": "last", **BACKBONE_OPTIONS}
    api.train("noise", "untrained", force=True, **options)


def build_job(
    name: str,
    function: Callable[..., object],
    *arguments: str,
    output_paths: tuple[str, ...] = (),
    setup: Callable[[], object] | None = None,
    **options: object,
) -> Job:
    """Return the job of a function whose command has the same name and parameters."""
    command = " ".join([function.__name__, *arguments, format_options(options)])
    return Job(name, command, partial(function, *arguments, **options), output_paths, setup)


def build_training_job(name: str, output: str, flag: str = "", **options: Any) -> Job:
    """Return a job that trains under `val`, with cached features but no cached stage."""
    shared_options: dict[str, Any] = {"output": output, **BACKBONE_OPTIONS}
    command = f"train noise {format_options(shared_options)} --set=steps={TRAINING_STEP_COUNT}"
    changes = {"steps": TRAINING_STEP_COUNT}
    api_call = partial(api.train, "noise", changes=changes, **shared_options, **options)
    return Job(
        name, f"{command} {flag}", api_call, (output, "home/work"), extract_training_features
    )


def build_class_vector_job(name: str, source: str) -> Job:
    options: dict[str, Any] = {"class_vectors": source, "seeds": 1, "select": "last"}
    arguments = [
        "run leaderboard --dataset=pooled --method=eszsl",
        format_options(options),
        *(f"--set={key}={value}" for key, value in ESZSL_OVERRIDES.items()),
    ]
    request = api.Request(
        "leaderboard", datasets=["pooled"], methods=["eszsl"], changes=ESZSL_OVERRIDES, **options
    )
    api_call = partial(execute_request, request)
    output_paths = ("results", "home/work")
    return Job(name, " ".join(arguments), api_call, output_paths, write_class_vector_files)


def list_jobs() -> list[Job]:
    """Return all jobs, ordered so that each follows those that create its inputs."""
    search = {"alpha": "-1..4", "gamma": "-3..3"}
    search_options = " ".join(f"--search={key}={space}" for key, space in search.items())
    evaluation_options: dict[str, Any] = {
        "scores": "proposed.npz",
        "validation_scores": "validation.npz",
        "name": "mine",
    }
    return [
        build_job(
            "prepare-labels",
            api.prepare,
            "noise",
            labels="labels.csv",
            setup=write_label_list,
            **DATASET_PATHS,
        ),
        build_job(
            "prepare-features",
            api.prepare,
            "pooled",
            like="noise",
            features="features.npz",
            setup=write_feature_file,
        ),
        Job(
            "tune",
            f"tune pooled --method=eszsl {search_options} --trials={TRIAL_COUNT} --seeds=1",
            partial(api.tune, "pooled", "eszsl", search, trials=TRIAL_COUNT, seeds=1),
            output_paths=("results", "home/work"),
        ),
        build_class_vector_job("names", "names"),
        build_class_vector_job("sentence-file", "sentences.txt"),
        build_class_vector_job("vector-file", "vectors.csv"),
        Job(
            "evaluate",
            f"evaluate pooled {format_options(evaluation_options)}",
            partial(api.evaluate, "pooled", **evaluation_options),
            output_paths=("results",),
            setup=write_score_files,
        ),
        build_job(
            "report-reference",
            api.report,
            "leaderboard",
            reference="first",
            setup=evaluate_two_methods,
        ),
        build_job("report-html", api.report, "leaderboard", output="report.html"),
        build_training_job("train-val", MODEL),
        build_training_job("train-all-classes", "complete", "--all-classes", all_classes=True),
        build_job("predict-novelty", api.predict, MODEL, "images"),
        build_job("predict-examples", api.predict, MODEL, IMAGE, examples="images"),
        build_job(
            "predict-classes",
            api.predict,
            MODEL,
            IMAGE,
            classes="added.csv",
            setup=write_added_classes,
        ),
        build_job("explain-calibrated", api.explain, MODEL, IMAGE, output="why.png"),
    ]


if __name__ == "__main__":
    measure_jobs(list_jobs(), __doc__)
