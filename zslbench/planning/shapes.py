"""The dimensions of a run's trainings, known at planning, and whether its method suits them."""

from dataclasses import replace

from zslbench.data.archive import DatasetArchive
from zslbench.errors import ZslbenchError
from zslbench.features.backbone_shapes import BackboneShape, measure_shape
from zslbench.features.input_spec import InputKind
from zslbench.planning.grid import build_partitions
from zslbench.planning.plan import Run
from zslbench.results.run_config import RunConfig
from zslbench.training.cost_model import ProblemShape


def measure_backbone(archive: DatasetArchive, backbone: str, image_size: int) -> BackboneShape:
    if archive.feature_source:
        width = archive.read_feature_width()
        region_count, channel_count = archive.region_shape or (1, width)
        return BackboneShape(region_count, channel_count, (1, width))
    return measure_shape(backbone, image_size)


def measure_problem_shapes(
    archive: DatasetArchive, config: RunConfig, backbone_shape: BackboneShape
) -> list[ProblemShape]:
    """Return the dimensions of each phase, for a method on regions."""
    partitions = build_partitions(archive, replace(config, shots=0))
    return [
        ProblemShape(
            sample_count=len(partition.train),
            class_count=len(partition.classes),
            attribute_count=len(archive.dataset.attributes),
            region_count=backbone_shape.region_count,
            channel_count=backbone_shape.channel_count,
            backbone_multiplications=backbone_shape.multiplication_count,
            novel_class_count=int(partition.novel.sum()),
            candidate_class_count=int(partition.candidates.sum()),
            backbone_stage_count=backbone_shape.stage_count,
            test_sample_count=len(partition.test),
            novel_test_sample_count=int(partition.novel[partition.test_labels].sum()),
        )
        for partition in partitions.values()
    ]


def get_input_shapes(run: Run) -> list[ProblemShape]:
    """Return the dimensions of each phase, with the samples that the run's method gets."""
    if run.method.input_spec.kind is not InputKind.POOLED:
        return run.shapes
    region_count, channel_count = run.backbone_shape.pooled_shape
    return [
        shape._replace(region_count=region_count, channel_count=channel_count)
        for shape in run.shapes
    ]


def validate_shapes(run: Run) -> None:
    needs_regions = run.finetuning or run.method.input_spec.kind is not InputKind.POOLED
    if needs_regions and not run.backbone_shape.region_count:
        raise ZslbenchError(
            f"{run.config.backbone} returns class tokens and no regions, so it suits only frozen "
            "methods on pooled features. Choose another --backbone."
        )
    for shape in get_input_shapes(run):
        run.method.validate_size(shape)
