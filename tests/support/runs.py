"""Options, requests and patches for short training runs."""

from dataclasses import dataclass, field

import timm
import torch

from zslbench import api
from zslbench.methods.base import Checkpoints, Task
from zslbench.methods.composer.finetuning import Finetuning
from zslbench.specs.method import MethodSpec

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]

TINY_BACKBONE = "--backbone=test_resnet.r160_in1k"
FAST_OPTIONS = ["--seeds=1", "--set=stage1_steps=4", "--set=stage1_checkpoints=2"]
FAST_OVERRIDES = {
    "stage1_steps": 6,
    "stage2_steps": 6,
    "gan_steps": 4,
    "gan_hidden": 8,
    "steps": 6,
    "epochs": 4,
    "latents": 8,
    "classifier_epochs": 2,
    "checkpoints": 2,
    "batch_size": 12,
    "hidden": 16,
    "synthetic": 8,
    "head_epochs": 2,
    "judge_epochs": 2,
    "finetune_head_steps": 4,
    "finetune_steps": 4,
}
"""Hyperparameters with which every method trains in about a second."""

NARROW_LAYER_OVERRIDES = {"embedding_size": 16, "projection_size": 8, "comparator_hidden": 8}

VARIANTS = [
    (spec.name, shots)
    for spec in MethodSpec.load_all()
    for shots in (0, 1)
    if spec.get_variant(shots).code and not spec.load_class(shots).needs_dual_encoder
]
"""The name and a shot count of every zero-shot and few-shot implementation on timm backbones."""


def to_source_options(paths):
    return [argument for path in paths for argument in ("--from", path)]


def make_fast_request(name, shots, **overrides):
    """Return a request for one short run on `birds`, ignoring overrides that the method lacks."""
    spec = MethodSpec.load(name)
    valid_names = spec.load_class(shots).get_hyperparameter_names()
    if spec.finetuned_only:
        valid_names |= set(Finetuning.model_fields)
    overrides = FAST_OVERRIDES | NARROW_LAYER_OVERRIDES | overrides
    return api.Request(
        "table2",
        "finetuned" if spec.finetuned_only else "pretrained",
        ["birds"],
        [name],
        seeds=1,
        changes={key: value for key, value in overrides.items() if key in valid_names},
        precision="float32",
        shots=[shots],
        image_size=64,
    )


def shorten_cvc_epochs(monkeypatch):
    """Reduce the episodes in an epoch of CVC, which no hyperparameter controls."""
    monkeypatch.setattr("zslbench.methods.embedding.cvc.EPISODES", 2)


def shorten_whitening(monkeypatch):
    """Fit Composer+'s whitening on few regions. A tiny dataset would yield each one many times."""
    monkeypatch.setattr("zslbench.methods.composer.plus.whitening.WHITENING_REGION_COUNT", 500)


def shorten_digit_cnn(monkeypatch, step_count):
    """Reduce the training steps of the backbone `digit-cnn`, which no option controls."""
    monkeypatch.setattr("zslbench.features.digit_cnn.STEP_COUNT", step_count)


def use_untrained_backbones(monkeypatch):
    """Give timm's models seeded random weights, so that nothing is downloaded."""
    create_model = timm.create_model

    def create_untrained_model(name, pretrained, **options):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return create_model(name, **options)

    monkeypatch.setattr(timm, "create_model", create_untrained_model)


def fail_weight_downloads(monkeypatch):
    """Return a list that receives the name of each model whose weights are requested."""
    requested_names = []
    create_model = timm.create_model

    def create_model_offline(name, pretrained, **options):
        if pretrained:
            requested_names.append(name)
            raise ConnectionError
        return create_model(name, pretrained, **options)

    monkeypatch.setattr(timm, "create_model", create_model_offline)
    return requested_names


@dataclass
class RecordedFit:
    """A proxy for the `Checkpoints` of one call of `fit`, which records what the runner scores."""

    task: Task
    checkpoints: Checkpoints
    test_batches: list[torch.Tensor] = field(default_factory=list)

    @property
    def steps(self):
        return self.checkpoints.steps

    def scores(self, regions):
        self.test_batches.append(regions.clone())
        return self.checkpoints.scores(regions)


def record_fits(method_class, monkeypatch):
    """Return a list that receives a `RecordedFit` for each call of `method_class.fit`."""
    fits = []
    original_fit = method_class.fit

    def fit_and_record(method, task):
        fits.append(RecordedFit(task, original_fit(method, task)))
        return fits[-1]

    monkeypatch.setattr(method_class, "fit", fit_and_record)
    return fits
