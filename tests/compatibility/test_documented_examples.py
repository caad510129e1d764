"""The Python examples of the 0.7.0 manual, copied unchanged into `examples/`. Never edit them."""

import runpy
import shutil
from pathlib import Path

from PIL import Image

import zslbench.methods
from tests.support.datasets import make_jpeg
from tests.support.runs import shorten_digit_cnn
from zslbench import api

EXAMPLES = Path(__file__).parent / "examples"


def test_run_and_report_example(capsys, monkeypatch):
    shorten_digit_cnn(monkeypatch, 100)
    runpy.run_path(EXAMPLES / "run_and_report.py")
    first_line, report = capsys.readouterr().out.split("\n", 1)
    method, h = first_line.split()
    assert method == "composer" and float(h) > 50
    assert f"{float(h):.1f}" in report and "k=3" in report


def test_train_and_predict_example(tmp_path, definitions, monkeypatch, capsys):
    shorten_digit_cnn(monkeypatch, 10)
    with (definitions / "baselines" / "composer-plus.yaml").open("a") as file:
        file.write("datasets: {cdigits: {steps: 20}}\n")
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    Path("photos/a.jpg").write_bytes(make_jpeg(0))
    Image.open("photos/a.jpg").save("one.png")
    variables = runpy.run_path(EXAMPLES / "train_and_predict.py")
    first, second, explanation = capsys.readouterr().out.splitlines()
    assert first.startswith(str(Path("photos/a.jpg"))) and first.count("Guess(") == 3
    assert second.split()[:2] == ["one.png", explanation.split()[0]]
    assert len(variables["why"].evidence) == 30 and Image.open("why.png").width > 1000


def test_plugin_example(synthetic_cub, cli):
    api.prepare("birds", synthetic_cub.sources)
    method = f"--method={EXAMPLES / 'ridge.py'}:MeanRidge"
    cli("run", "leaderboard", "--dataset=birds", method, "--set=penalty=0.1")
    (cell,) = api.cells()
    assert (cell.method, cell.made_with["settings"]) == ("mean-ridge", {"penalty": 0.1})


def test_composer_variation_example(synthetic_cub, definitions, cli, monkeypatch):
    api.prepare("birds", synthetic_cub.sources)
    monkeypatch.setattr(zslbench.methods, "__path__", [*zslbench.methods.__path__, str(EXAMPLES)])
    shutil.copy(EXAMPLES / "nearest.yaml", definitions / "baselines")
    schedule = ["--seeds=1", "--set=stage1_steps=4", "--set=stage2_steps=4"]
    result = cli("run", "demo", "--dataset=birds", "--method=nearest", *schedule)
    (cell,) = api.cells()
    assert "Nearest Comp" in result.stdout and cell.made_with["settings"]["k"] == 3
