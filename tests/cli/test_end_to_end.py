"""The program as a user starts it: in a subprocess, on real handwritten digits."""

import json
import os
import shutil
import subprocess
import sys
import time
import zipfile

from tests.support.paths import REPOSITORY
from tests.support.runs import shorten_digit_cnn
from zslbench import api
from zslbench.results.store import ResultStore

ZSLBENCH = [sys.executable, "-m", "zslbench"]
BACKBONE_STEP_COUNT = 10


def run_command(*command, **options):
    """Run `command`, check that it succeeds, and return its standard output."""
    process = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_demo_runs_from_wheel_and_composer_beats_no_comp(tmp_path):
    run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, REPOSITORY)
    install_directory = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(install_directory)
        member_names = wheel.namelist()
    assert {name.split("/")[0].split("-")[0] for name in member_names} == {"zslbench"}
    assert {name for name in member_names if "_bundled" in name} == {
        f"zslbench/_bundled/{directory}/{path.name}"
        for directory in ("benchmarks", "splits", "baselines")
        for path in (REPOSITORY / directory).iterdir()
        if path.suffix in (".yaml", ".bib")
    }

    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(install_directory)}}
    script = "from zslbench.specs.definition import ROOT; print(ROOT)"
    definition_root = run_command(sys.executable, "-c", script, **options)
    assert definition_root.startswith(str(install_directory))
    schedule = ["--seeds=1", "--select=last", "--set=composer-plus.steps=50"]
    assert "Composer" in run_command(*ZSLBENCH, "run", "demo", *schedule, **options)
    cells = json.loads(run_command(*ZSLBENCH, "report", "--format", "json", **options))
    h_by_method = {cell["method"]: cell["metrics"]["h"] for cell in cells}
    assert h_by_method["composer"] > h_by_method["no-comp"]


def test_run_gives_same_scores_after_repeated_kills(workspace, tmp_path, cli, monkeypatch):
    shorten_digit_cnn(monkeypatch, BACKBONE_STEP_COUNT)
    program = (
        f"from zslbench.features import digit_cnn; digit_cnn.STEP_COUNT = {BACKBONE_STEP_COUNT}\n"
        "from zslbench.cli.commands import main; main()"
    )
    arguments = ["run", "demo", "--seeds=1", "--method=composer", "--method=random"]
    arguments += ["--set=stage1_steps=30", "--set=stage2_steps=30"]
    command = [sys.executable, "-c", program, *arguments]
    kill_patterns = [
        "home/datasets/*.partial",
        "home/features/*/regions.bin",
        "home/work/stage1-*.safetensors",
        "home/work/log-*.safetensors",
        "results/runs/*.json",
    ]
    for pattern in kill_patterns:
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not any(tmp_path.glob(pattern)):
                time.sleep(0.005)
            process.kill()
        assert any(tmp_path.glob(pattern))

    def run_to_completion():
        cli(*arguments)
        results = ResultStore(workspace.results).load_results("demo").values()
        return [
            (result.config, result.weights_hash, result.scores, result.log) for result in results
        ]

    resumed_results = run_to_completion()
    assert [path.name for path in (workspace.home / "datasets").iterdir()] == ["cdigits.zip"]
    shutil.rmtree(workspace.home)
    shutil.rmtree(workspace.results)
    assert run_to_completion() == resumed_results
    assert len(api.cells()) == 2
