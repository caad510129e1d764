"""Training a model exactly as a leaderboard run does, without evaluating it on the test set."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from zslbench.errors import ZslbenchError
from zslbench.evaluation.folds import FoldRecords, match_checkpoint
from zslbench.evaluation.selection import find_best_choice, select_without_test_data
from zslbench.execution.class_inputs import load_class_inputs
from zslbench.execution.estimates import estimate_runs, log_estimate
from zslbench.execution.phases import build_phases, load_backbone
from zslbench.execution.reuse import get_dependencies, has_current_dependencies
from zslbench.execution.single_run import get_package_versions, train_and_evaluate, train_phase
from zslbench.features.backbones import Backbone
from zslbench.features.cache import FeatureCache
from zslbench.features.class_vector_spec import ClassVectorOption
from zslbench.features.dual_encoder_backbone import get_tower_config
from zslbench.features.timm_backbones import TimmRegions
from zslbench.inference.all_classes import extend_to_all_classes
from zslbench.inference.calibration import Calibration
from zslbench.inference.calibration_fitting import fit_calibration
from zslbench.inference.embedded_fold import EmbeddedFold
from zslbench.inference.model_file import ModelFile
from zslbench.inference.schema import ModelMetadata, Preprocessing
from zslbench.methods.base import Checkpoints, Method
from zslbench.methods.composer.recogniser import ExportableCheckpoints, Recogniser
from zslbench.planning.plan import Plan, Run
from zslbench.planning.planner import make_plan
from zslbench.planning.request import Request
from zslbench.runtime.log import logger
from zslbench.specs.method import MethodSpec
from zslbench.storage.files import check_free_space
from zslbench.storage.outputs import is_among_inputs
from zslbench.storage.tensors import to_arrays
from zslbench.storage.workspace import Workspace

MIN_FREE_BYTES = 1 << 20


def train_model(
    request: Request, output: Path, workspace: Workspace, *, all_classes: bool = False
) -> None:
    """Train the last seed of `request`, and write the model to `output`.

    Args:
        request: Names one dataset and one method. Its `force` allows `output` to be replaced.
        output: The model file. If it already holds this model, nothing is trained.
        workspace: Has the dataset and the caches.
        all_classes: Whether to train on the test samples and the novel classes too.
    """
    (method_name,) = request.methods
    _check_method(method_name, all_classes)
    plan = make_plan(request, workspace)
    _check_plan(plan)
    run = extend_to_all_classes(plan.runs[-1]) if all_classes else plan.runs[-1]
    feature_cache = FeatureCache(workspace, plan.compute, plan.image_size)

    if output.is_dir():
        raise ZslbenchError(
            f"--output {output} is a directory. Name a file, such as model.safetensors."
        )
    plugin_file = method_name.rpartition(":")[0]
    class_vectors_file = (
        request.class_vectors and ClassVectorOption.from_option(request.class_vectors).path
    )
    inputs = [run.archive.path, request.attribute_vectors, class_vectors_file, plugin_file]
    if is_among_inputs(output, inputs):
        raise ZslbenchError(f"--output {output} would replace an input. Choose another name.")
    if output.exists() and not request.force:
        if not _is_current_model(output, run, feature_cache):
            raise ZslbenchError(f"{output} exists, and is not this model. --force replaces it.")
        logger.info(f"{output} already contains this model.")
        return
    check_free_space(output.parent, MIN_FREE_BYTES, "The model")

    log_estimate(estimate_runs(plan, [run], workspace))
    logger.info(f"Training {run}")
    _fit_model(run, feature_cache, all_classes).write(output)


def _check_method(method_name: str, all_classes: bool) -> None:
    method_class = MethodSpec.load(method_name).load_class()
    if not method_class.makes_models:
        names = _list_method_names(lambda other: other.makes_models)
        raise ZslbenchError(
            f"--method {method_name} cannot be stored as a model. Choose from: {', '.join(names)}."
        )
    if all_classes and not method_class.supports_all_classes:
        names = _list_method_names(lambda other: other.supports_all_classes)
        raise ZslbenchError(
            f"--all-classes needs --method {' or '.join(names)}, not {method_name}, which is "
            "trained for the novel classes of a split."
        )


def _list_method_names(predicate: Callable[[type[Method]], bool]) -> list[str]:
    specs = MethodSpec.load_all()
    return [spec.name for spec in specs if spec.code and predicate(spec.load_class())]


def _check_plan(plan: Plan) -> None:
    for archive in plan.archives:
        if archive.feature_source:
            raise ZslbenchError(
                f"{archive.dataset.name} has {archive.feature_kind}, and no backbone for a model "
                "to use."
            )
    if plan.errors:
        raise ZslbenchError(plan.errors[0])


def _is_current_model(path: Path, run: Run, feature_cache: FeatureCache) -> bool:
    """Return whether the file at `path` is the model that `run` would produce."""
    try:
        metadata = ModelFile.read(path).metadata
    except ZslbenchError:
        return False
    return metadata.config == run.config and has_current_dependencies(
        metadata.dependencies, run, feature_cache
    )


def _fit_model(run: Run, feature_cache: FeatureCache, all_classes: bool) -> ModelFile:
    """Train on all seen classes, and export the checkpoint that the run's rule selects."""
    dataset, workspace = run.archive.dataset, feature_cache.workspace
    phases = build_phases(run, feature_cache)
    test_phase = phases.pop("test")
    backbone = load_backbone(run, test_phase.partition, feature_cache)
    if backbone.weights_hash != test_phase.weights_hash:
        raise ZslbenchError(
            f"The cached features of {dataset.name} were not extracted with the current weights "
            f"of {run.config.backbone}. Delete their directory in {workspace.home / 'features'} "
            "and train again."
        )

    trained = {name: train_phase(run, phase) for name, phase in phases.items()}
    validation = FoldRecords.from_phases(
        {name: train_and_evaluate(run, phase, trained[name]) for name, phase in phases.items()}
    )
    validation_metrics, calibration = {}, Calibration()
    if validation:
        best = find_best_choice(validation, run.default_margin)
        validation_metrics = validation.compute_metrics(*best)
        logger.info("Calibrating on the validation classes")
        folds = []
        for name, phase in phases.items():
            index = match_checkpoint(
                validation.steps, best.checkpoint, np.array(trained[name].steps)
            )
            classifier = _export_checkpoint(run, trained.pop(name), index)
            folds.append(EmbeddedFold.from_phase(phase, classifier, run.archive, run.config.seed))
        calibration = fit_calibration(folds, best.margin)

    checkpoints = train_phase(run, test_phase)
    steps = np.array(checkpoints.steps)
    choice = select_without_test_data(steps, validation, run.default_margin)[run.config.select]
    classifier = _export_checkpoint(run, checkpoints, choice.checkpoint)
    tower_config = get_tower_config(backbone.network)
    class_vectors, text, _ = load_class_inputs(run, workspace)
    has_attributes = not run.class_vectors or run.class_vectors.spec.includes_attributes

    metadata = ModelMetadata(
        config=run.config,
        overrides=run.overrides,
        weights_hash=backbone.weights_hash,
        dependencies=get_dependencies(run, feature_cache),
        preprocessing=_describe_preprocessing(backbone, run.archive.min_bit_depth),
        class_names=dataset.classes,
        novel_mask=test_phase.partition.novel.tolist(),
        attribute_names=dataset.attributes if has_attributes else [],
        step=int(steps[choice.checkpoint]),
        margin=choice.margin,
        validation_metrics=validation_metrics,
        package_versions=get_package_versions(),
        uses_all_classes=all_classes,
        calibration=calibration,
        tower_config=tower_config.model_dump() if tower_config else None,
    )
    return ModelFile.from_parts(
        metadata,
        backbone_weights=to_arrays(backbone.network.state_dict()),
        classifier_weights=to_arrays(classifier.to_tensors()),
        class_attributes=class_vectors,
        attribute_scales=dataset.attribute_scales if has_attributes else None,
        text_embeddings=text.embeddings.numpy() if text else None,
    )


def _export_checkpoint(run: Run, checkpoints: Checkpoints, index: int) -> Recogniser:
    if not isinstance(checkpoints, ExportableCheckpoints):
        raise ZslbenchError(
            f"The checkpoints of {run.config.method} cannot be stored: they do not implement "
            "ExportableCheckpoints."
        )
    return checkpoints.export_recogniser(index)


def _describe_preprocessing(backbone: Backbone, min_bit_depth: int) -> Preprocessing:
    network = backbone.network
    return Preprocessing(
        crop_size=backbone.size,
        short_side=backbone.short_side,
        mean=backbone.mean,
        std=backbone.std,
        resample=backbone.resample.name,
        min_bit_depth=min_bit_depth,
        prefix_token_count=network.prefix_token_count if isinstance(network, TimmRegions) else 0,
        layout=backbone.layout,
        keeps_aspect_ratio=backbone.keeps_aspect_ratio,
    )
