"""The keys under which runs share work. Each must cover every input of that work.

A method adds its own hyperparameters to the key of each stage that it caches.
"""

from zslbench.data.dataset import Indices
from zslbench.features import backbones
from zslbench.features.layouts import get_layout_key
from zslbench.planning.plan import Run
from zslbench.results.run_config import RunConfig
from zslbench.storage.hashing import compute_hash

METHOD_KEYS = ("method", "method_version", "settings")
SELECTION_KEYS = ("select", "calibrated")


def build_task_scope(
    config: RunConfig,
    phase: str,
    weights_hash: str,
    vectors_key: str,
    text_encoder_hash: str | None = None,
) -> object:
    """Return the scope of `Task.shelf`, which all methods and shot counts on a task share.

    Args:
        config: The run's configuration.
        phase: Either "validation" or "test".
        weights_hash: The hash of the backbone that the task's samples come from.
        vectors_key: Identifies the attribute vectors by their content.
        text_encoder_hash: The hash of the weights that embedded the class names or sentences.
    """
    excluded_keys = METHOD_KEYS + SELECTION_KEYS
    inputs = {key: value for key, value in config.to_dict().items() if key not in excluded_keys}
    inputs |= config.protocol.to_training_config()
    if text_encoder_hash:
        inputs["text_encoder_weights"] = text_encoder_hash
    return [phase, inputs | {"shots": 0, "attribute_vectors": vectors_key}, weights_hash]


def build_evaluation_key(config: RunConfig) -> object:
    """Return the key of a phase's cached evaluation: whatever the task's scope omits."""
    optional = filter(None, [config.protocol.evaluation_key, config.shots])
    return [config.method, config.method_version, config.hyperparameters, *optional]


def build_finetuning_scope(config: RunConfig, train_indices: Indices) -> list[object]:
    """Return the data behind a fine-tuned backbone, which no method or seed affects."""
    inputs = [config.dataset, config.annotations_hash, config.images_hash]
    inputs_key = [*inputs, config.backbone, config.features_version, config.precision]
    size_key = backbones.get_size_key(config.backbone, config.image_size)
    return [inputs_key, compute_hash(train_indices.tobytes()), *size_key]


def get_inputs_key(run: Run) -> str:
    """Return a key that runs share if their inputs would fail to load for the same cause."""
    config, protocol = run.config, run.config.protocol
    partition_key = [protocol.to_config(), config.seed] if protocol.has_seeded_partitions else None
    inputs = run.method.input_spec
    features_key = [bool(run.finetuning), inputs.kind, *get_layout_key(inputs.layout)]
    vectors_key = [config.attribute_vectors, config.class_vector_kind]
    return compute_hash([config.dataset, vectors_key, features_key, partition_key])


def get_features_key(run: Run) -> str:
    """Return a key that the runs of a plan share if they use the same extracted features."""
    training_key = _get_training_set_key(run.config) if run.retrains_backbone else None
    return compute_hash([run.config.dataset, bool(run.finetuning), training_key])


def get_stage_key(run: Run) -> str:
    """Return a key that the runs of a plan share if they may share a cached training stage."""
    stage_key = run.method.shared_stage_key or run.config.method
    return compute_hash([run.config.dataset, _get_training_set_key(run.config), stage_key])


def get_memory_profile_key(run: Run) -> str:
    """Return a key that runs share if they need about the same memory.

    Real-valued hyperparameters, such as a sweep's loss weights, do not change a tensor's shape.
    """
    values = run.config.hyperparameters.items()
    discrete_values = {name: value for name, value in values if not isinstance(value, float)}
    return compute_hash([run.config.dataset, run.config.method, discrete_values])


def _get_training_set_key(config: RunConfig) -> object:
    return [config.seed, config.protocol.to_training_config()]
