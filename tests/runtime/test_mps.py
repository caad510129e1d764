"""Runs on a fake MPS device, which computes on the CPU and refuses float64."""

from dataclasses import replace

import pytest
import torch

from tests.support.fake_cuda import install_fake_mps
from tests.support.runs import make_fast_request, record_fits
from tests.support.tensors import assert_close
from zslbench import api
from zslbench.errors import ZslbenchError
from zslbench.methods.composer.matching_pursuit import select_related_samples
from zslbench.runtime.compute import Compute
from zslbench.specs.method import MethodSpec


@pytest.mark.parametrize(
    ("name", "shots"), [("composer", 1), ("composer-plus", 0), ("eszsl", 0), ("sae", 0)]
)
def test_mps_scores_match_cpu(name, shots, synthetic_cub, workspace, monkeypatch):
    api.prepare("birds", synthetic_cub.sources)
    fits = record_fits(MethodSpec.load(name).load_class(shots), monkeypatch)
    request = replace(make_fast_request(name, shots, dimensions=8), select="last", force=True)

    def compute_test_scores(device):
        outcome = api.run(replace(request, device=device))
        assert not outcome.problems, [
            file.read_text() for file in workspace.results.glob("failed/*")
        ]
        fit = fits.pop()
        return torch.cat([fit.checkpoints.scores(batch).cpu() for batch in fit.test_batches], dim=1)

    expected = compute_test_scores("cpu")
    with install_fake_mps(monkeypatch):
        assert_close(compute_test_scores("mps"), expected, 1e-2)


def test_pursuit_in_float32_selects_the_same_samples(monkeypatch):
    vectors = torch.rand(100, 312, generator=torch.Generator().manual_seed(0)) ** 4
    vectors = torch.nn.functional.normalize(vectors)
    gram, cross = (vectors @ vectors[:50].T)[None].chunk(2, dim=1)
    expected = select_related_samples(gram, cross, 10)
    with install_fake_mps(monkeypatch):
        actual = select_related_samples(gram.to("mps"), cross.to("mps"), 10).cpu()
    assert torch.equal(actual, expected)


def test_mps_is_never_the_default_and_must_exist(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert Compute.select().device.type != "mps"
    assert Compute.select("mps").precision == "float32"
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(ZslbenchError, match="no device 'mps'"):
        Compute.select("mps")
