"""The datasets and methods that a plan keeps, and its time estimate."""

import itertools
import re
import shlex
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.runs import FAST_OPTIONS
from zslbench import api
from zslbench.execution import estimates
from zslbench.features import cache_writer
from zslbench.runtime import progress


@pytest.fixture(autouse=True)
def prepare_dataset(synthetic_cub):
    api.prepare("birds", synthetic_cub.sources)


@pytest.fixture
def birds_in_table2(definitions):
    path = definitions / "benchmarks" / "table2.yaml"
    path.write_text(path.read_text().replace("awa2, cub, sun", "awa2, birds, sun"))


def test_method_that_does_not_suit_the_backbone_fails_alone():
    options = {"setting": "finetuned", "backbone": "test_convnext", "seeds": 1}
    preview = api.plan(
        api.Request("table2", datasets=["birds"], methods=["lfgaa", "apn"], **options)
    )
    assert ["-apn-" in run_id for run_id in preview.runs] == [True]
    assert preview.problems[0].startswith("lfgaa cannot run on birds: It taps 5 stages")


def test_full_disk_for_regions_does_not_fail_pooled_methods(monkeypatch):
    def check_free_space(directory, size, purpose):
        if size > 100_000:
            raise api.ZslbenchError("The feature cache does not fit.")

    monkeypatch.setattr(cache_writer, "check_free_space", check_free_space)
    methods = ["composer-plus", "eszsl", "sae"]
    outcome = api.run(api.Request("table2", datasets=["birds"], methods=methods, seeds=1))
    assert outcome.problems == ["The feature cache does not fit."] and len(outcome.failed) == 1
    assert [cell.method for cell in api.cells()] == ["eszsl", "sae"]


def test_default_datasets_are_the_prepared_ones(birds_in_table2, cli):
    result = cli("run", "table2", "--method=no-comp", *FAST_OPTIONS)
    assert result.stderr.startswith("Skipped, as not prepared: deepfashion, awa2, sun.")
    assert [cell.dataset for cell in api.cells()] == ["birds"]
    assert "Run `zslbench prepare cub`" in cli("run", "table4", status=1).stderr


def test_headline_commands_succeed_and_label_quick_results(birds_in_table2, cli, monkeypatch):
    monkeypatch.setattr(estimates, "LONG_SECONDS", 0)
    schedule = ["finetune_steps=2", "finetune_head_steps=2", "stage1_steps=4", "epochs=2"]
    options = ["--quick", "--image-size=32", *(f"--set={item}" for item in schedule)]
    log = cli("run", "table2", "--setting=finetuned", *options).stderr
    estimate, _, _ = log.partition("[1/2]")
    lines = re.findall(r"^  (\S.*?) +[\d.]+ (?:s|min|h)$", estimate, re.MULTILINE)
    assert lines == ["Feature extraction", "Shared fine-tuning", "Training (2 runs)", "Total"]
    assert re.search(r"\[2/2\] composer on birds, seed 0 \(about \d+ \w+ left in all\)", log)
    report = cli("report", "--format=markdown").stdout
    assert "(finetuned, val, quick)" in report and "shortened schedule (--quick)" in report
    for cell in api.cells():
        assert cell.is_quick and cell.seeds == 1
        assert "1 done" in cli(*shlex.split(cell.command)[1:], "--dry-run").stdout


def test_estimate_counts_shared_work_once_and_not_when_cached():
    changes = {"finetune_steps": 2, "finetune_head_steps": 2}

    def build_request(setting, seeds):
        options = {"changes": changes if setting == "finetuned" else {}, "image_size": 64}
        return api.Request("table2", setting, ["birds"], ["eszsl", "sae"], seeds=seeds, **options)

    one_extraction = api.plan(build_request("pretrained", 3)).extraction_seconds
    one_seed, three_seeds = (api.plan(build_request("finetuned", seeds)) for seeds in (1, 3))
    # The warm-up and the validation backbone take the 36 trainval samples, and the test's all 64.
    assert three_seeds.extraction_seconds == pytest.approx((36 + 36 + 64) / 64 * one_extraction)
    assert one_extraction > 0
    assert three_seeds.finetuning_seconds == one_seed.finetuning_seconds > 0
    api.run(build_request("finetuned", 1))
    cached = api.plan(build_request("finetuned", 3))
    assert (cached.extraction_seconds, cached.finetuning_seconds, len(cached.seconds)) == (0, 0, 4)


def test_estimate_counts_a_shared_training_once_for_each_seed():
    request = api.Request("table2", datasets=["birds"], methods=["composer-plus"], seeds=2)
    seconds = sorted(api.plan(replace(request, shots=[0, 1])).seconds.values())
    assert 0 < seconds[0] == seconds[1] < seconds[2] / 2 and seconds[2] == seconds[3]


def test_piped_progress_shows_the_time_remaining(monkeypatch, capsys):
    clock = itertools.chain([0], itertools.repeat(60))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.track_progress("Fine-tuning", 2000, 1000) as advance:
        advance(100)
    assert capsys.readouterr().err == "  Fine-tuning: 1,100 of 2,000, about 9 min left\n"
