"""Measure a Composer+ model of CUB: calibration, novelty, examples and heat maps.

    python -m benchmarks.studies.models CUB_200_2011 [--phase validation] [--set KEY=VALUE]...

It calls the code of `train`, `predict` and `explain` on the cached features of the prepared
dataset `cub`, and shares its trainings with `run`. CUB_200_2011 has the part locations.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from tabulate import tabulate

from benchmarks.studies.part_locations import get_part, read_annotations
from zslbench.evaluation.folds import FoldRecords
from zslbench.evaluation.record import EvaluationRecord
from zslbench.execution.phases import Phase, build_phases, load_backbone
from zslbench.execution.single_run import train_and_evaluate, train_phase
from zslbench.features.backbones import Backbone
from zslbench.features.cache import FeatureCache
from zslbench.inference.calibration import Calibration
from zslbench.inference.calibration_fitting import evaluate_folds, fit_calibration, score_scenarios
from zslbench.inference.embedded_fold import UNKNOWN_LABEL, EmbeddedFold, Scenario
from zslbench.inference.heat_maps import average_by_group, compute_heat_maps
from zslbench.inference.novelty import NoveltyScorer
from zslbench.inference.novelty_fitting import list_candidate_sets
from zslbench.inference.output_layer import OutputLayer
from zslbench.methods.composer.recogniser import ExportableCheckpoints
from zslbench.planning.plan import Run
from zslbench.planning.planner import make_plan
from zslbench.planning.request import Request
from zslbench.report.renderers.predictions import TOP_EVIDENCE_COUNT
from zslbench.storage.workspace import Workspace

BIN_COUNT = 15
SHOT_COUNT = 5
HEAT_MAP_STRIDE = 5
"""Heat maps are measured on one image in this many."""


def embed_phase(run: Run, phase: Phase) -> EmbeddedFold:
    checkpoints = train_phase(run, phase)
    assert isinstance(checkpoints, ExportableCheckpoints)
    classifier = checkpoints.export_recogniser(0)
    return EmbeddedFold.from_phase(phase, classifier, run.archive, run.config.seed)


def compute_calibration_error(scenario: Scenario, temperature: float) -> float:
    """Return the expected calibration error of the best class, with bins of equal width."""
    scores, labels = scenario.compute_known_scores()
    confidences, predicted = (part.numpy() for part in (scores / temperature).softmax(1).max(1))
    bins = np.minimum((confidences * BIN_COUNT).astype(int), BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, confidences - (predicted == labels))).sum() / len(labels))


def print_accuracies(fold: EmbeddedFold, margin: float, calibration: Calibration) -> None:
    settings = [(0, True), *((count, flag) for count in (1, 3, 5, 10) for flag in (True, False))]
    rows = []
    for example_count, is_described in settings:
        scenario = fold.build_scenario(margin, calibration, None, example_count, is_described)
        metrics = evaluate_folds(score_scenarios([scenario])).compute_metrics(0, 0.0)
        errors = [compute_calibration_error(scenario, t) for t in (1, scenario.layer.temperature)]
        rows.append(
            [example_count, is_described, *map(metrics.get, ("seen", "novel", "h")), *errors]
        )
    headings = ["Examples", "Described", "Seen", "Novel", "H", "ECE, uncalibrated", "ECE"]
    print(tabulate(rows, headings, floatfmt=[*[".1f"] * 5, ".3f", ".3f"]))
    scenario = fold.build_scenario(margin, calibration, ~fold.is_novel)
    error = compute_calibration_error(scenario, scenario.layer.temperature)
    print(f"ECE with only the seen classes: {error:.3f}")


def print_run_with_shots(run: Run, feature_cache: FeatureCache, phase_name: str) -> None:
    phases = build_phases(run, feature_cache)
    arrays = {
        name: train_and_evaluate(run, phase)
        for name, phase in phases.items()
        if name != "test" or phase_name == "test"
    }
    validation = FoldRecords.from_phases(arrays)
    assert validation
    record = EvaluationRecord.from_arrays(arrays[phase_name])
    h = record.compute_metrics(0, validation.find_best_margin(0))["h"]
    print(f"H of `run --shots {run.config.shots}`: {h:.1f}\n")


def print_novelty(fold: EmbeddedFold, margin: float, calibration: Calibration) -> None:
    detector = calibration.novelty
    assert detector
    rows = []
    for is_candidate in list_candidate_sets(fold):
        layer, embeddings, _, labels = fold.build_scenario(margin, calibration, is_candidate)
        is_unknown = labels == UNKNOWN_LABEL
        scores = layer.compute_scores(embeddings)
        novelty = NoveltyScorer(layer).compute_novelty(detector, embeddings, scores).cpu()
        scores = scores.double().cpu()
        rivals = -(scores / layer.temperature).softmax(1).amax(1), -scores.amax(1)
        areas = [100 * roc_auc_score(is_unknown, values) for values in (novelty, *rivals)]
        is_flagged = novelty.numpy() > detector.threshold
        rates = [100 * is_flagged[mask].mean() for mask in (is_unknown, ~is_unknown)]
        rows.append([is_candidate.sum(), (~is_candidate).sum(), *areas, *rates])
    headings = ["Candidates", "Unknown", "AUROC: novelty", "softmax", "logit"]
    print(tabulate(rows, [*headings, "Flagged: unknown", "known"], floatfmt=".1f"), end="\n\n")


def print_heat_maps(
    run: Run, phase: Phase, layer: OutputLayer, backbone: Backbone, cub_root: Path
) -> None:
    """Measure the maps that `explain` shows, if their attribute names a visible part."""
    dataset = run.archive.dataset
    rows = np.arange(0, len(phase.partition.test), HEAT_MAP_STRIDE)
    images = read_annotations(
        cub_root, [dataset.files[index] for index in phase.partition.test[rows]]
    )
    parts = list(map(get_part, dataset.attributes))
    hits: defaultdict[str, list[np.ndarray]] = defaultdict(list)
    for row, image in zip(rows.tolist(), images, strict=True):
        sample = phase.test_samples.get_batch(torch.tensor([row]))
        embeddings, attention = layer.classifier.compute_embeddings(sample)
        label = int(layer.compute_scores(embeddings).argmax())
        order = (layer.center_weights(label) * embeddings[0])[: len(parts)].argsort().tolist()
        shown = [*order[:TOP_EVIDENCE_COUNT], *order[-TOP_EVIDENCE_COUNT:]]
        attention = attention[0].T.float().cpu()
        variants = {
            "explain": average_by_group(attention, dataset.attributes),
            "Ungrouped": attention,
        }
        heat_maps = {
            name: compute_heat_maps(weights[shown], backbone, image.size).numpy()
            for name, weights in variants.items()
        }
        for row_index, index in enumerate(shown):
            if parts[index] not in image.points_by_part:
                continue
            height, width = heat_maps["explain"].shape[1:]
            masks = image.get_hit_masks(parts[index], (height, width))
            for name, maps in heat_maps.items():
                hits[name].append(masks.reshape(2, -1)[:, maps[row_index].argmax()])
            hits["Central point"].append(masks[:, height // 2, width // 2])
            hits["Random point"].append(masks.mean(axis=(1, 2)))
    table = [[name, *100 * np.mean(values, axis=0)] for name, values in hits.items()]
    print(tabulate(table, ["Peak of", "On the part", "In the bird's box"], floatfmt=".1f"))
    print(f"{len(hits['explain']):,} maps of {len(images):,} images")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cub_root", type=Path)
    parser.add_argument("--phase", choices=["test", "validation"], default="test")
    parser.add_argument("--backbone", default="resnet50.tv_in1k")
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    request = Request(
        "leaderboard",
        datasets=["cub"],
        methods=["composer-plus"],
        backbone=arguments.backbone,
        precision=arguments.precision,
        seeds=1,
        changes=dict(item.split("=", 1) for item in arguments.set),
    )
    workspace = Workspace()
    plan = make_plan(request, workspace)
    (run,) = plan.runs
    feature_cache = FeatureCache(workspace, plan.compute)
    phases = build_phases(run, feature_cache)

    # A validation fold that is measured is excluded from the calibration.
    phase = phases[arguments.phase]
    names = [name for name in phases if name not in ("test", phase.name)]
    folds = [embed_phase(run, phases[name]) for name in names]
    scenarios = [fold.build_scenario(0.0, Calibration()) for fold in folds]
    margin = evaluate_folds(score_scenarios(scenarios)).find_best_margin(0)
    calibration = fit_calibration(folds, margin)

    fold = embed_phase(run, phase)
    print_accuracies(fold, margin, calibration)
    (run_with_shots,) = make_plan(replace(request, shots=[SHOT_COUNT]), workspace).runs
    print_run_with_shots(run_with_shots, feature_cache, phase.name)
    print_novelty(fold, margin, calibration)
    layer = fold.build_scenario(margin, calibration).layer
    backbone = load_backbone(run, phase.partition, feature_cache)
    print_heat_maps(run, phase, layer, backbone, arguments.cub_root)


if __name__ == "__main__":
    main()
