"""Measure the time and memory of every command and method, on generated datasets of several sizes.

    python -m benchmarks.speed.paths [--input NAME]... [--through api|cli]... [JOB]...

A command's time includes starting Python. Calls of the API start with torch already imported.
`--cpu-time` prints CPU seconds, which other load on the machine hardly changes.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from PIL import Image

from benchmarks.speed.processes import measure_process
from zslbench import api
from zslbench.specs.method import MethodSpec


class DatasetShape(NamedTuple):
    sample_count: int
    class_count: int = 73
    attribute_count: int = 47
    novel_stride: int = 5
    """The classes whose index is a multiple of this are novel."""


DATASET_SHAPES = {
    "small": DatasetShape(1_200),
    "medium": DatasetShape(12_000),
    "large": DatasetShape(120_000),
    "wide": DatasetShape(12_000, class_count=730, attribute_count=470),
}
DATASET_PATHS: dict[str, Any] = {
    "images": "images",
    "attributes": "table.csv",
    "unseen": "unseen.txt",
}
"""The relative paths that `generate_dataset` writes, by parameter of `api.prepare`."""
SHORT_OVERRIDES = {
    "epochs": 1,
    "classifier_epochs": 2,
    "head_epochs": 2,
    "judge_epochs": 2,
    "hidden": 64,
    "steps": 200,
    "stage1_steps": 200,
    "stage2_steps": 200,
    "gan_steps": 10,
    "pseudo_size": 100,
}
END_TO_END_OVERRIDES = {"epochs": 0.1, "checkpoints": 1, "finetuned_start": False}
BACKBONE = "digit-cnn"
INTERFACES = ["api", "cli"]
PRELOADED_MODULES = ["zslbench.execution.runner", "torch._dynamo", "timm"]


class Job(NamedTuple):
    """One operation, as a command line and as the equivalent call of the API."""

    name: str
    command: str
    api_call: Callable[[], object]
    output_paths: tuple[str, ...] = ()
    """Glob patterns of the relative paths that must be removed before the job is timed again."""
    setup: Callable[[], object] | None = None
    """Creates the job's inputs in the working directory. It is not timed."""


def generate_dataset(shape: DatasetShape, directory: Path) -> None:
    """Write a custom dataset of noise images to the `DATASET_PATHS` in `directory`."""
    rng = np.random.default_rng(0)
    class_names = [f"c{label}" for label in range(shape.class_count)]
    image_directory = directory / DATASET_PATHS["images"]
    for index in range(shape.sample_count):
        class_directory = image_directory / class_names[index % shape.class_count]
        class_directory.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(256, size=(32, 40, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(class_directory / f"{index}.jpg")
    rows = [["class", *(f"a{index}" for index in range(shape.attribute_count))]]
    for name in class_names:
        values = (rng.random(shape.attribute_count) ** 4).round(2)
        rows.append([name, *map(str, values)])
    (directory / DATASET_PATHS["attributes"]).write_text("\n".join(map(",".join, rows)))
    (directory / DATASET_PATHS["unseen"]).write_text("\n".join(class_names[:: shape.novel_stride]))


def format_options(options: Mapping[str, object]) -> str:
    """Convert keyword arguments of the API to options of the command line."""
    return " ".join(f"--{key.replace('_', '-')}={value}" for key, value in options.items())


def execute_request(request: api.Request) -> None:
    outcome = api.run(request)
    assert outcome.finished, outcome.problems


def list_samples() -> None:
    api.load("noise").samples()


def build_method_job(spec: MethodSpec, shots: int) -> Job:
    """Return a job that runs one seed of a method on a shortened schedule."""
    options: dict[str, Any] = {"backbone": BACKBONE, "seeds": 1, "select": "last"}
    if spec.finetuned_only:
        options |= {"setting": "finetuned", "backbone": "resnet18.a1_in1k", "image_size": 64}
    all_overrides = END_TO_END_OVERRIDES if spec.finetuned_only else SHORT_OVERRIDES
    names = spec.load_class(shots).get_hyperparameter_names()
    overrides = {key: value for key, value in all_overrides.items() if key in names}
    arguments = [
        f"run table2 --dataset=noise --method={spec.name} --shots={shots} --force",
        format_options(options),
        *(f"--set={key}={value}" for key, value in overrides.items()),
    ]
    request = api.Request(
        "table2",
        datasets=["noise"],
        methods=[spec.name],
        shots=[shots],
        force=True,
        changes=overrides,
        **options,
    )
    job_name = f"{spec.name}+shots" if shots else spec.name
    return Job(job_name, " ".join(arguments), partial(execute_request, request))


def list_jobs() -> list[Job]:
    """Return all jobs, ordered so that each follows those that create its inputs."""
    train_options: dict[str, Any] = {"backbone": BACKBONE, "select": "last", "output": "model"}
    export_options: dict[str, Any] = {"backbone": BACKBONE, "output": "exported"}
    image_path = "images/c0/0.jpg"
    method_jobs = [
        build_method_job(spec, shots)
        for spec in MethodSpec.load_all()
        for shots in (0, 1)
        if spec.get_variant(shots).code
    ]
    return [
        Job(
            "prepare",
            f"prepare noise {format_options(DATASET_PATHS)}",
            partial(api.prepare, "noise", **DATASET_PATHS),
        ),
        Job("samples", "samples noise", list_samples),
        Job(
            "export",
            f"export noise {format_options(export_options)}",
            partial(api.export, "noise", **export_options),
            output_paths=("exported", "home/features", "home/work"),
        ),
        Job("import", "prepare mat --from=exported", partial(api.prepare, "mat", "exported")),
        Job(
            "train",
            f"train noise {format_options(train_options)}",
            partial(api.train, "noise", **train_options),
            output_paths=("model", "home/features"),
        ),
        Job("info", "info model", partial(api.info, "model")),
        Job("predict", "predict model images", partial(api.predict, "model", "images")),
        Job(
            "explain",
            f"explain model {image_path} --output=explanation.png",
            partial(api.explain, "model", image_path, "explanation.png"),
        ),
        *method_jobs,
        Job("status", "status", api.status),
        Job("report", "report", api.report),
        Job("clean", "clean --dry-run", partial(api.clean, dry_run=True)),
    ]


def execute_job(job: Job, interface: str, directory: Path) -> None:
    """Run `job` in `directory`, with its output in the file `log`. Call it in a child process."""
    os.chdir(directory)
    os.environ |= {"ZSLBENCH_HOME": "home", "ZSLBENCH_RESULTS": "results"}
    with Path("log").open("w") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    if interface == "cli":
        os.execv(sys.executable, [sys.executable, "-m", "zslbench", *job.command.split()])
    job.api_call()


def measure_job(job: Job, interface: str, directory: Path, uses_cpu_time: bool) -> str:
    """Return the formatted time and peak memory of `job`, or exit with its log if it fails."""
    for pattern in job.output_paths:
        for path in list(directory.glob(pattern)):
            path.rename(Path(tempfile.mkdtemp(dir=directory), "old"))
    initial_cpu_seconds = read_job_cpu_seconds()
    try:
        seconds, gigabytes = measure_process(
            partial(execute_job, job, interface, directory), "forkserver"
        )
    except SystemExit:
        raise SystemExit((directory / "log").read_text()) from None
    if uses_cpu_time:
        seconds = read_job_cpu_seconds() - initial_cpu_seconds
    return f"{seconds:.1f} s, {gigabytes:.2f} GB"


def read_job_cpu_seconds() -> float:
    """Return the CPU time of all finished jobs, which were children of the fork server."""
    all_times = [child.cpu_times() for child in psutil.Process().children()]
    return sum(times.children_user + times.children_system for times in all_times)


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="*", help="needs a --directory that holds the jobs' inputs")
    parser.add_argument("--input", action="append", choices=DATASET_SHAPES)
    parser.add_argument("--through", action="append", choices=INTERFACES)
    parser.add_argument("--directory", type=Path, help="keeps the files for later invocations")
    parser.add_argument("--cpu-time", action="store_true", help="prints CPU seconds")
    return parser.parse_args()


def measure_jobs(all_jobs: list[Job], description: str | None) -> None:
    """Print a row for each of `all_jobs` that the command line selects."""
    arguments = parse_arguments(description)
    shape_names = arguments.input or list(DATASET_SHAPES)
    interfaces = arguments.through or INTERFACES
    columns = [(name, interface) for name in shape_names for interface in interfaces]
    jobs = [job for job in all_jobs if not arguments.jobs or job.name in arguments.jobs]
    multiprocessing.set_forkserver_preload(PRELOADED_MODULES)
    measure_process(int, "forkserver")  # Start the fork server before anything is timed.

    with tempfile.TemporaryDirectory() as temporary_directory:
        root = (arguments.directory or Path(temporary_directory)).resolve()
        for name in shape_names:
            if not (root / name).exists():
                generate_dataset(DATASET_SHAPES[name], root / name)
        print(" " * 24 + "".join(f"{name}, {interface}".rjust(20) for name, interface in columns))
        for job in jobs:
            if job.setup:
                for name in shape_names:
                    measure_job(Job(job.name, "", job.setup), "api", root / name, False)
            entries = [
                measure_job(job, interface, root / name, arguments.cpu_time)
                for name, interface in columns
            ]
            print(job.name.ljust(24) + "".join(entry.rjust(20) for entry in entries), flush=True)


if __name__ == "__main__":
    measure_jobs(list_jobs(), __doc__)
