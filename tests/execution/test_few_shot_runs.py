"""The few-shot tables on generated images, whose scores are only compared with each other."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.support.datasets import IMAGES_PER_CLASS, make_jpeg
from tests.support.evaluations import count_cached_stages, record_evaluations
from zslbench import api
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.data.splits.shots import add_shots
from zslbench.execution import single_run
from zslbench.results.store import ResultStore
from zslbench.specs.method import MethodSpec

COMPOSER = {"stage1_steps": 6, "stage2_steps": 4, "lr": 0.01}
OVERRIDES = {**COMPOSER, "epochs": 2, "steps": 4, "latents": 8, "classifier_epochs": 2}
METHODS = sorted(spec.name for spec in MethodSpec.load_all() if spec.few_shot.code)


@pytest.fixture
def prepared_dataset(synthetic_cub):
    api.prepare("birds", synthetic_cub.sources)


def build_request(**options):
    defaults = {"table": "fewshot", "datasets": ["birds"], "seeds": 1, "changes": OVERRIDES}
    return api.Request(**{**defaults, "shots": [1, 2], "image_size": 64, **options})


def test_grid_shares_shots_and_first_stages(prepared_dataset, workspace, monkeypatch):
    shots_by_key = {}

    def check_shots(run, phases, *arguments):
        for name, phase in phases.items():
            shots, key = phase.partition.shots, (name, run.config.seed, run.config.shots)
            assert shots_by_key.setdefault(key, shots.tolist()) == shots.tolist()
            assert not np.isin(shots, [*phase.partition.test, *phase.partition.train]).any()
            roles = run.archive.dataset.splits["proposed"][shots]
            assert (roles == (2 if name == "test" else 0)).all()
        return single_run.execute_run(run, phases, *arguments)

    monkeypatch.setattr("zslbench.execution.runner.execute_run", check_shots)
    outcome = api.run(build_request(seeds=2))
    assert not outcome.problems and len(outcome.finished) == len(METHODS) * 2 * 2
    assert shots_by_key["test", 0, 2] != shots_by_key["test", 1, 2]
    changes = {**COMPOSER, "epochs": 2}
    api.run(
        build_request(table="table2", methods=["composer", "cada-vae"], shots=[], changes=changes)
    )
    for stage in ("stage1", "autoencoders", "imprint"):
        assert count_cached_stages(workspace, stage) == 4  # Two seeds, in two phases.
    cells = api.cells("fewshot")
    assert sorted((c.method, c.shots) for c in cells) == [(m, k) for m in METHODS for k in (1, 2)]
    assert all(cell.seeds == 2 and not cell.published for cell in cells)


def test_only_the_shots_of_the_test_set_affect_a_model(prepared_dataset, workspace, monkeypatch):
    evaluations = record_evaluations(monkeypatch)
    original = DatasetArchive.open(get_dataset_path("birds", workspace))
    dataset = original.dataset
    partition = add_shots(dataset.get_test_partition(), dataset, original.content_hashes, 1, seed=0)

    def compute_scores_after_replacing(samples):
        name = str(len(samples))
        other = api.Workspace(workspace.home / name, workspace.results / name)
        images = [(i, make_jpeg(i + 1000 * (i in samples))) for i in range(len(dataset.files))]
        DatasetArchive.write(get_dataset_path("birds", other), dataset, images)
        evaluations.clear()
        assert not api.run(build_request(shots=[1], select="last"), other).problems
        probes.extend(
            [] if probes else [next(regions.iter_chunks()) for _, regions, *_ in evaluations]
        )
        return [model.scores(probe) for (model, *_), probe in zip(evaluations, probes, strict=True)]

    probes = []
    original_scores, other_tests = (
        compute_scores_after_replacing([]),
        compute_scores_after_replacing(partition.test),
    )
    other_shots = compute_scores_after_replacing(partition.shots.ravel())
    assert len(original_scores) == len(METHODS)
    assert all(a.equal(b) for a, b in zip(original_scores, other_tests, strict=True))
    assert not any(a.equal(b) for a, b in zip(original_scores, other_shots, strict=True))


def test_same_seed_gives_the_same_scores(prepared_dataset, workspace):
    def run_and_load_logs():
        assert not api.run(build_request(shots=[2], select="last", force=True)).problems
        return [
            result.log for result in ResultStore(workspace.results).load_results("fewshot").values()
        ]

    assert run_and_load_logs() == run_and_load_logs()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["fewshot"], "validation class 004.Dd has 6 distinct samples"),
        (["fewshot", "--shots=1", "--shots=6"], "--shots can be at most 5"),
        (["fewshot", f"--shots={IMAGES_PER_CLASS}", "--select=last"], "novel class 002.Bb has 8"),
        (["fewshot", f"--shots={10**30}", "--dry-run"], "Too many shots for birds"),
        (["fewshot", "--shots=-1"], "--shots must be 0 or more"),
        (["fewshot", "--method=gpfr"], "gpfr cannot be run: it takes no shots"),
        (["fewshot", "--shots=1", "--set=lambda=-1"], "lambda=-1: Input should be greater"),
        (["table2", "--method=am3"], "am3 cannot be run: it needs --shots"),
        (["gpfr-recognition", "--shots=1"], "takes no --shots"),
        (["fewshot-lambda", "--shots=0"], "varies lambda, which composer without shots does not"),
        (["hyperparameters", "--method=no-comp"], "varies b, which no-comp"),
        (["composer-pictures", "--method=gpfr"], "shows zero-shot composition"),
    ],
)
def test_impossible_request_stops_before_any_work(
    prepared_dataset, cli, workspace, options, message
):
    result = cli("run", *options, "--dataset=birds", status=1)
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert not workspace.results.exists() and not (workspace.home / "features").exists()


def test_duplicates_do_not_count_toward_the_shot_limit(synthetic_cub):
    for i in range(3):
        (synthetic_cub.root / "images" / "008.Hh" / f"{i}.jpg").write_bytes(make_jpeg(999))
    api.prepare("birds", synthetic_cub.sources)
    assert api.plan(build_request(shots=[5], select="last")).runs
    with pytest.raises(api.ZslbenchError, match=r"008\.Hh has 6 distinct samples"):
        api.plan(build_request(shots=[6], select="last"))


def test_hyperparameters_depend_on_the_shot_count():
    cada, am3 = MethodSpec.load("cada-vae"), MethodSpec.load("am3")
    epochs = [cada.build_method("cub", shots=k).classifier_epochs for k in (0, 1, 2, 3, 5, 20)]
    assert epochs == [23, 34, 39, 39, 64, 85]
    assert [am3.build_method("cub", shots=k).tasks for k in (1, 4, 5, 10)] == [5, 5, 2, 2]
    composer = MethodSpec.load("composer").build_method("awa2", {"lambda": "2"}, shots=1)
    assert (composer.beta, composer.unit_v, composer.lambda_) == (10, True, 2)


def test_report_has_intervals_and_curves(prepared_dataset, cli, workspace, tmp_path):
    changes = {**COMPOSER, "steps": 4}
    api.run(build_request(methods=["composer", "am3"], seeds=3, select="last", changes=changes))
    store = ResultStore(workspace.results)
    for i, result in enumerate(
        store.load_results("fewshot").values()
    ):  # Generated images all score alike.
        result.scores["last"]["metrics"] |= {"zsl": 40.0 + i * i / 4, "h": 30.0 - i}
        store.save_result(result)
    cells = json.loads(cli("report", "fewshot", "--format=json").stdout)
    cli("report", "fewshot", "--format=markdown", "--output", tmp_path / "few.md")
    text = (tmp_path / "few.md").read_text()
    for cell in cells:
        values = [store.load_result(run).scores["last"] for run in cell["runs"]]
        for key in ("zsl", "h"):
            half = stats.t.ppf(0.975, 2) * stats.sem([item["metrics"][key] for item in values])
            assert cell["interval"][key] == pytest.approx(half)
            assert f"{cell['metrics'][key]:.1f} ± {half:.1f}" in text.replace("*", "")
    assert len(cells) == 4 and any(cell["interval"]["zsl"] for cell in cells)
    assert "Novel-only 1 shot" in text and "H 10 shots" in text and "95% interval" in text
    assert (tmp_path / "few-figures" / "fewshot-shots-birds.png").stat().st_size > 10_000


def test_other_tables_separate_shot_counts(prepared_dataset):
    request = build_request(table="table2", shots=[0, 1], select="last")
    assert not api.run(replace(request, changes={**COMPOSER, "epochs": 8, "latents": 8})).problems
    zero, one = api.report("table2", "markdown").split("###")[1:]
    assert "GPFR" in zero and "ZSL" in zero and "shot)" not in zero
    assert "last, 1 shot)" in one and "Novel-only" in one and "GPFR" not in one
    assert "CADA-VAE" in one and "Composer" in one and "not run" not in one
