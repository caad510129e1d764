"""The properties that every method must have. A new method is tested as soon as it has a YAML."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from tests.support.datasets import copy_definitions, define_birds, make_jpeg
from tests.support.runs import (
    VARIANTS,
    RecordedFit,
    make_fast_request,
    record_fits,
    shorten_cvc_epochs,
    shorten_whitening,
    use_untrained_backbones,
)
from zslbench import api
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.features.input_spec import InputKind
from zslbench.specs.method import MethodSpec

BATCH_SIZE = 6
MAX_ANCESTORS = 5


@dataclass(frozen=True)
class ObservedRun:
    """The outputs of one run of a method, in a workspace with no cached work."""

    estimated_seconds: list[float]
    errors: list[str]
    results: list[api.Cell]
    fits: list[RecordedFit]

    @property
    def result(self):
        assert not self.errors
        (result,) = self.results
        return result

    @property
    def test_fit(self):
        """The training of the test phase, which follows that of the validation phase."""
        assert not self.errors
        _, test_fit = self.fits
        return test_fit


def observe_run(name, shots, workspace):
    request = make_fast_request(name, shots)
    estimated_seconds = list(api.plan(request, workspace=workspace).seconds.values())
    with pytest.MonkeyPatch.context() as monkeypatch:
        fits = record_fits(MethodSpec.load(name).load_class(shots), monkeypatch)
        errors = api.run(request, workspace).problems
    return ObservedRun(estimated_seconds, errors, api.cells(workspace=workspace), fits)


def write_perturbed_dataset(dataset, shots, workspace):
    """Prepare a copy of `birds` whose test set has different images and labels."""
    roles = dataset.splits["proposed"]
    is_seen_test = roles == 1
    # Shots are sampled from the test images of the novel classes, so those must not change.
    is_replaced = is_seen_test if shots else roles > 0
    images = [
        (index, make_jpeg(index + 1000 if is_replaced[index] else index))
        for index in range(len(roles))
    ]
    labels = dataset.labels.copy()
    labels[is_seen_test] = np.roll(labels[is_seen_test], 3)
    path = get_dataset_path("birds", workspace)
    DatasetArchive.write(path, replace(dataset, labels=labels), images)


@pytest.fixture(scope="module", params=VARIANTS, ids=lambda variant: "{}-{}".format(*variant))
def runs(request, tmp_path_factory):
    """Run a variant on `birds`, and again on a copy with a perturbed test set.

    pytest orders the tests by this parameter, and xdist's worksteal scheduler assigns contiguous
    ranges of tests, so a variant is trained again only where a range ends among its tests.
    """
    name, shots = request.param
    root = tmp_path_factory.mktemp("contract")
    workspace = api.Workspace(root / "home", root / "results")
    perturbed_workspace = api.Workspace(root / "perturbed-home", root / "perturbed-results")
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_untrained_backbones(monkeypatch)
        shorten_cvc_epochs(monkeypatch)
        shorten_whitening(monkeypatch)
        birds = define_birds(copy_definitions(root / "definitions", monkeypatch), root / "source")
        dataset = api.prepare("birds", birds.sources, workspace=workspace)
        write_perturbed_dataset(dataset, shots, perturbed_workspace)
        return observe_run(name, shots, workspace), observe_run(name, shots, perturbed_workspace)


@pytest.fixture(scope="module")
def run(runs):
    return runs[0]


@pytest.fixture(scope="module")
def perturbed_run(runs):
    return runs[1]


@pytest.fixture(scope="module")
def batch(run):
    """Return the first test samples, as the runner passed them to the method."""
    return torch.cat(run.test_fit.test_batches)[:BATCH_SIZE]


@pytest.fixture(scope="module")
def scores(run, batch):
    return run.test_fit.checkpoints.scores(batch)


def test_run_reports_no_errors(run, perturbed_run):
    assert run.errors == []
    assert perturbed_run.errors == []


def test_time_estimates_are_nonnegative(run):
    assert all(seconds >= 0 for seconds in run.estimated_seconds)


def test_metrics_are_percentages(run):
    assert all(0 <= value <= 100 for value in run.result.metrics.values())


def test_checkpoint_steps_are_strictly_increasing(run):
    steps = run.test_fit.steps
    assert steps == sorted(set(steps))


def test_scores_have_checkpoint_batch_and_class_axes(run, scores):
    class_count = len(run.test_fit.task.novel)
    assert scores.shape == (len(run.test_fit.steps), BATCH_SIZE, class_count)


def test_scores_vary_between_samples(scores):
    assert scores[-1].std(dim=0).any()


def test_scores_vary_between_novel_classes(run, scores):
    assert scores[-1][:, run.test_fit.task.novel].std(dim=1).any()


def test_scores_are_independent_of_other_samples_in_batch(run, batch, scores):
    single_sample_scores = run.test_fit.checkpoints.scores(batch[:1])
    assert (single_sample_scores - scores[:, :1]).abs().max() <= 1e-2 * scores.abs().max()


def test_training_is_deterministic_and_independent_of_test_set(perturbed_run, batch, scores):
    assert torch.equal(perturbed_run.test_fit.checkpoints.scores(batch), scores)


def test_selection_is_independent_of_test_set(run, perturbed_run):
    assert run.result.steps == perturbed_run.result.steps
    assert run.result.margins == perturbed_run.result.margins


@pytest.mark.parametrize(("name", "shots"), VARIANTS)
def test_finetuned_only_flag_matches_input_kind(name, shots):
    spec = MethodSpec.load(name)
    method = spec.build_method("cub", shots=shots)
    assert spec.finetuned_only == (method.input_spec.kind is InputKind.IMAGES)


def list_ancestors(method_class):
    """Return the zslbench ancestors of a class, once for each inheritance path to them."""
    ancestors = []
    for base in method_class.__bases__:
        if base.__module__.startswith("zslbench."):
            ancestors += [base, *list_ancestors(base)]
    return ancestors


@pytest.mark.parametrize(("name", "shots"), VARIANTS)
def test_method_class_has_no_diamond(name, shots):
    ancestors = list_ancestors(MethodSpec.load(name).load_class(shots))
    assert len(ancestors) == len(set(ancestors))


@pytest.mark.parametrize(("name", "shots"), VARIANTS)
def test_method_class_has_few_ancestors(name, shots):
    assert len(set(list_ancestors(MethodSpec.load(name).load_class(shots)))) <= MAX_ANCESTORS


@pytest.mark.parametrize("shots", [0, 1])
def test_composer_is_not_subclass_of_its_ablation(shots):
    ablation_class = MethodSpec.load("no-comp").load_class()
    assert not issubclass(MethodSpec.load("composer").load_class(shots), ablation_class)
