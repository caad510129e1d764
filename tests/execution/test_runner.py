"""`zslbench run` on generated images, whose scores are only compared with each other."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.support.datasets import make_jpeg
from tests.support.evaluations import count_cached_stages, record_evaluations
from tests.support.files import corrupt_byte, truncate_file
from tests.support.runs import fail_weight_downloads, shorten_digit_cnn
from zslbench import api
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.methods.composer.zero_shot import Composer
from zslbench.results.store import ResultStore

OVERRIDES = {"stage1_steps": 6, "stage2_steps": 6, "lr": 0.01}
METHODS = ["random", "composer"]
RUN = ["run", "table3", "--dataset", "birds", "--seeds=1", *(f"--method={m}" for m in METHODS)]
RUN += [f"--set={key}={value}" for key, value in OVERRIDES.items()]
RUN.append("--image-size=64")
ABLATIONS = [
    "composer",
    "fixed-s",
    "no-attention",
    "no-comp",
    "no-grounding",
    "prior-only",
    "random",
]


@pytest.fixture(autouse=True)
def prepare_dataset(synthetic_cub):
    api.prepare("birds", synthetic_cub.sources)


def build_request(**options):
    defaults = {"table": "table3", "datasets": ["birds"], "methods": METHODS, "seeds": 1}
    image_size = None if options.get("backbone") else 64
    return api.Request(**{**defaults, "changes": OVERRIDES, "image_size": image_size, **options})


def load_scores(workspace):
    results = ResultStore(workspace.results).load_results("table3").values()
    return [(result.config, result.scores, result.log) for result in results]


@pytest.fixture
def evaluations(monkeypatch):
    return record_evaluations(monkeypatch)


def test_stage1_is_shared_between_methods(workspace):
    outcome = api.run(build_request(methods=ABLATIONS))
    assert not outcome.problems
    cells = {cell.method: cell for cell in api.cells()}
    assert sorted(cells) == ABLATIONS
    assert all(0 <= value <= 100 for cell in cells.values() for value in cell.metrics.values())
    assert cells["no-comp"].margins == [0.0]
    # Two phases each for no-attention, no-grounding and the stage that five methods share.
    assert count_cached_stages(workspace, "stage1") == 6


@pytest.mark.parametrize("backbone", [None, "digit-cnn"])
def test_test_set_changes_neither_models_nor_choices(workspace, evaluations, backbone, monkeypatch):
    shorten_digit_cnn(monkeypatch, 10)
    request = build_request(methods=["composer", "self-calibration", "gpfr"], backbone=backbone)
    api.run(request)

    original = DatasetArchive.open(get_dataset_path("birds", workspace)).dataset
    roles, labels = original.splits["proposed"], original.labels.copy()
    for role in (1, 2):
        labels[roles == role] = np.roll(labels[roles == role], 3)
    images = [(i, make_jpeg(i + 1000 * (role > 0))) for i, role in enumerate(roles)]
    other = api.Workspace(workspace.home / "other", workspace.results / "other")
    DatasetArchive.write(get_dataset_path("birds", other), replace(original, labels=labels), images)
    api.run(request, other)

    assert len(evaluations) == 12
    for first, second in zip(evaluations[:6], evaluations[6:], strict=True):
        batch = next(first.samples.iter_chunks())
        assert torch.equal(first.checkpoints.scores(batch), second.checkpoints.scores(batch))
    for before, after in zip(api.cells(), api.cells(workspace=other), strict=True):
        assert (before.steps, before.margins) == (after.steps, after.margins)
        assert before.metrics != after.metrics


def test_finished_work_is_reused(workspace, evaluations):
    assert len(api.run(build_request(select="last")).finished) == len(evaluations) == 2
    assert len(api.run(build_request(select="last")).reused) == 2
    api.run(build_request(table="table2", methods=["composer"], select="last"))
    assert len(evaluations) == 2 and len(api.cells("table2")) == 1
    assert len(api.run(build_request()).finished) == 2
    assert len(evaluations) == 4  # Only the validation phases are new.
    assert len(api.run(build_request(seeds=2)).finished) == 2

    before = load_scores(workspace)
    assert len(api.run(build_request(force=True)).finished) == 2
    assert len(evaluations) == 12
    assert load_scores(workspace) == before


def test_run_id_depends_on_inputs_and_not_on_paths(workspace, tmp_path, synthetic_cub, monkeypatch):
    def plan_ids(target=workspace, **options):
        return frozenset(api.plan(build_request(**options), target).runs)

    default_ids = plan_ids()
    shutil.copytree(workspace.home, tmp_path / "moved")
    assert (
        plan_ids(api.Workspace(tmp_path / "moved"))
        == plan_ids(changes={**OVERRIDES, "k": "5"})
        == default_ids
    )
    others = [
        plan_ids(changes={**OVERRIDES, "k": 4}),
        plan_ids(select="last"),
        plan_ids(backbone="test_vit"),
        plan_ids(attribute_vectors="glove"),
    ]
    assert plan_ids(precision="float32") != plan_ids(precision="bfloat16")
    (synthetic_cub.root / "images" / "001.Aa" / "5.jpg").write_bytes(make_jpeg(99))
    api.prepare("birds", synthetic_cub.sources)
    others.append(plan_ids())
    monkeypatch.setattr(Composer, "version", 1)
    assert len({default_ids, plan_ids(), *others}) == len(others) + 2


def test_attribute_vectors_file_is_used(tmp_path):
    for seed in (0, 1):
        np.save(tmp_path / "words.npy", np.random.default_rng(seed).normal(size=(5, 7)))
        api.run(build_request(methods=["composer"], attribute_vectors=tmp_path / "words.npy"))
    first, second = api.cells()
    assert first.margins != second.margins
    assert first.made_with["attribute_vectors"].startswith("words.npy")


def test_dry_run_writes_nothing(cli, workspace):
    assert "0 done, 0 failed, 2 to do" in cli(*RUN, "--dry-run").stdout
    assert not workspace.results.exists() and not (workspace.home / "features").exists()
    cli(*RUN)
    two_seeds = ["--seeds=2" if part == "--seeds=1" else part for part in RUN]
    assert "2 done, 0 failed, 2 to do" in cli(*two_seeds, "--dry-run").stdout
    assert "table3: 2 done" in cli("status").stdout


def test_unprepared_dataset_is_reported_and_others_run(cli):
    result = cli(*RUN, "--dataset", "cub", status=1)
    assert "Run `zslbench prepare cub`" in result.stderr
    assert "Composer" in result.stdout and len(api.cells()) == 2


def test_failed_run_does_not_stop_others(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("zslbench.methods.composer.ablations.RandomComp.prior", lambda *_: 1 / 0)
        assert "1 of 2 runs failed" in cli(*RUN, status=1).stderr
    assert [cell.method for cell in api.cells()] == ["composer"]
    status = cli("status").stdout
    assert "1 done, 1 failed" in status and "ZeroDivisionError" in status
    cli(*RUN)
    assert "2 done, 0 failed" in cli("status").stdout


def test_missing_weights_raise_once(cli, monkeypatch):
    calls = fail_weight_downloads(monkeypatch)
    assert cli(*RUN, status=1).stderr.count("Could not load test_resnet") == 1
    assert len(calls) == 1 and not api.cells()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "composr"], "Did you mean 'composer'?"),
        (["--method", "mlse"], "only its published scores are quoted"),
        (["--dataset", "cbu"], "Unknown dataset 'cbu'"),
        (["--backbone", "resnet50.tv_1k"], "Did you mean 'resnet50.tv_in1k'?"),
        (["--setting", "frozen"], "Unknown setting 'frozen'"),
        (["--set", "finetune_steps=3"], "needs --setting finetuned"),
        (["--setting=finetuned", "--set=finetune_crop=2"], "fine-tuning: finetune_crop=2"),
        (["--method", "apn"], "Add --setting finetuned"),
        (["--select", "best"], "Unknown selection rule"),
        (["--select", "oracle"], "report --select oracle"),
        (["--set", "bta=3"], "Did you mean 'beta'?"),
        (["--set", "k=0"], "k=0: Input should be greater than or equal to 1"),
        (["--set", "beta=high"], "beta=high"),
        (["--set", "margin=nan"], "margin=nan"),
        (["--seeds", "0"], "--seeds must be from 1"),
        (["--device", "cuda:99"], "no device 'cuda:99'"),
        (["--precision", "half"], "Unknown precision"),
        (["--attribute-vectors", "glov"], "there is no file glov"),
    ],
)
def test_invalid_option_stops_before_any_work(cli, workspace, options, message):
    result = cli(*(part for part in RUN if part != "--seeds=1"), *options, status=1)
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert not workspace.results.exists()


@pytest.mark.parametrize(
    "corrupt", [truncate_file, corrupt_byte, lambda path: path.write_bytes(b"")]
)
@pytest.mark.parametrize(
    "pattern", ["features/*/regions.bin", "features/*/index.json", "work/stage1-*", "work/log-*"]
)
def test_corrupt_cache_error_includes_path_and_deleting_recovers(cli, workspace, pattern, corrupt):
    command = [part for part in [*RUN, "--select=last"] if part != "--method=random"]
    cli(*command)
    before = load_scores(workspace)
    shutil.rmtree(workspace.results)
    if "stage1" in pattern:
        next(workspace.home.glob("work/log-*")).unlink()
    (path,) = workspace.home.glob(pattern)
    corrupt(path)
    assert cli(*command, status=1).stderr.count(f"{path} is corrupt") == 1
    shutil.rmtree(path.parent)
    cli(*command)
    assert load_scores(workspace) == before


def change_score(path):
    document = json.loads(path.read_text())
    document["content"]["scores"]["val"]["metrics"]["h"] += 1
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "corrupt", [truncate_file, change_score, lambda path: path.write_text("[]")]
)
def test_corrupt_result_error_includes_path_and_file_is_kept(cli, workspace, corrupt):
    cli(*RUN)
    before = load_scores(workspace)
    path = next(workspace.results.glob("runs/*composer*"))
    corrupt(path)
    corrupt_bytes = path.read_bytes()
    for command in (["report"], ["status"], RUN):
        assert cli(*command, status=1).stderr.count(f"{path} is corrupt") == 1
    assert path.read_bytes() == corrupt_bytes
    path.unlink()
    cli(*RUN)
    assert load_scores(workspace) == before


def test_workspace_directories_can_be_options(cli, workspace, tmp_path):
    moved = workspace.home.rename(tmp_path / "moved")
    cli("--home", moved, *RUN, "--results", tmp_path / "elsewhere")
    assert len(list(tmp_path.glob("elsewhere/runs/*"))) == 2
    assert not workspace.home.exists() and not workspace.results.exists()
