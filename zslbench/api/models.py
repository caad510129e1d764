"""Training a model, and applying it to images."""

__lazy_modules__ = [
    "zslbench.inference.explanation",
    "zslbench.inference.model",
    "zslbench.inference.prediction",
    "zslbench.inference.training",
    "zslbench.report.figures.explanation",
]

from collections.abc import Iterable, Mapping
from pathlib import Path

from zslbench.errors import UnknownNameError, ZslbenchError
from zslbench.inference.candidates import Candidates, ClassAttributeSource
from zslbench.inference.explanation import explain_image
from zslbench.inference.input_images import ExampleSource, ImageInput, list_input_images
from zslbench.inference.model import Model
from zslbench.inference.model_file import ModelFile
from zslbench.inference.outputs import Explanation, Prediction
from zslbench.inference.prediction import predict_images
from zslbench.inference.training import train_model
from zslbench.planning.request import MAX_SEEDS, Request
from zslbench.report.figures.explanation import save_explanation
from zslbench.report.renderers.predictions import (
    MODEL_FORMATS,
    PREDICTION_FORMATS,
    format_explanation,
)
from zslbench.report.signatures import is_explanation_figure, is_prediction_table
from zslbench.storage.outputs import check_output, select_format, write_output
from zslbench.storage.workspace import Workspace, to_path

MODEL_SELECTION_RULES = ("val", "last")
FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
PREDICTION_FORMAT_BY_SUFFIX = {".csv": "csv", ".json": "json"}


def train(
    dataset: str,
    output: Path | str,
    workspace: Workspace | None = None,
    *,
    method: str = "composer-plus",
    setting: str = "pretrained",
    backbone: str | None = None,
    image_size: int | None = None,
    attribute_vectors: Path | str | None = None,
    seed: int = 0,
    select: str = "val",
    changes: Mapping[str, object] | None = None,
    device: str | None = None,
    precision: str | None = None,
    force: bool = False,
    all_classes: bool = False,
    class_vectors: Path | str | None = None,
    text_encoder: str | None = None,
    prompt: str | None = None,
) -> Path:
    """Train the model that the table `leaderboard` evaluates with the same options.

    Args:
        dataset: The name of a prepared dataset, whose seen classes are trained on.
        output: The safetensors file to write. If it already holds this model, nothing is trained.
        workspace: Has the dataset and the caches. None uses the default directories.
        method: The name of a method that can be stored as a model.
        setting: "pretrained", or "finetuned" to fine-tune the backbone first.
        backbone: The name of a timm model, or of a dual encoder as `owner/model`. The default
            depends on the dataset.
        image_size: The side of the backbone's input, in pixels.
        attribute_vectors: "glove", "random" or the path of a .npy file.
        seed: The seed of the training.
        select: "val" selects the step and margin on validation classes, and "last" keeps the
            published ones.
        changes: Hyperparameter overrides, as in `--set`.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is CUDA if it is available.
        precision: "float32" or "bfloat16". The default is bfloat16 if the device supports it.
        force: Whether to replace an existing `output`.
        all_classes: Whether to train on every class and every image of the dataset, with the
            margin from cross-validation. Such a model has no test set.
        class_vectors: "attributes", "names", "attributes+names", or a file of vectors or sentences.
        text_encoder: The Hugging Face model that embeds names and sentences.
        prompt: The text in which `{name}` is replaced by each class name.

    Returns:
        The path of the model.
    """
    if not 0 <= seed < MAX_SEEDS:
        raise ZslbenchError(f"--seed must be from 0 to {MAX_SEEDS - 1}, not {seed}.")
    if select not in MODEL_SELECTION_RULES:
        raise UnknownNameError("selection rule for a model", select, MODEL_SELECTION_RULES)
    request = Request(
        "leaderboard",
        setting=setting,
        datasets=[dataset],
        methods=[method],
        backbone=backbone,
        attribute_vectors=attribute_vectors,
        seeds=seed + 1,
        select=select,
        changes=changes or {},
        device=device,
        precision=precision,
        force=force,
        image_size=image_size,
        class_vectors=class_vectors,
        text_encoder=text_encoder,
        prompt=prompt,
    )
    output_path = to_path(output)
    train_model(request, output_path, workspace or Workspace(), all_classes=all_classes)
    return output_path


def load_model(path: Path | str, device: str | None = None, precision: str | None = None) -> Model:
    """Load a model, to reuse it between calls of `predict` and `explain` or to choose its device.

    Args:
        path: A file that `train` wrote.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is CUDA if it is available.
        precision: "float32" or "bfloat16". The default is bfloat16 if the model was trained in it
            and the device supports it.
    """
    return Model(to_path(path), device, precision)


def info(path: Path | str, format: str = "terminal") -> str:
    """Return the text that `zslbench info` prints.

    Args:
        path: A file that `train` wrote.
        format: "terminal" for a summary of the training, "json" for the stored model card, or
            "csv" for the attributes of the model's classes.
    """
    if format not in MODEL_FORMATS:
        raise UnknownNameError("format", format, MODEL_FORMATS)
    return MODEL_FORMATS[format](ModelFile.read(to_path(path)))


def predict(
    model: Model | Path | str,
    images: ImageInput | Iterable[ImageInput],
    *,
    classes: ClassAttributeSource | None = None,
    examples: ExampleSource | None = None,
    among: str = "all",
    top: int = 1,
) -> list[Prediction]:
    """Classify images.

    Args:
        model: A loaded model, or the path of one.
        images: One or more image files, directories of image files, or PIL images.
        classes: Classes to add to the model's: the path of a table, or each class's values in the
            order of `model.card["attributes"]`. An empty cell or NaN is an unknown value. A model
            that was trained with class names also takes a list of names, or a file of them.
        examples: Images of classes that the model was not trained on: a directory with a
            directory for each class, or each class's images by name. A new name adds a class.
        among: The candidates: "all" classes, the "novel" and added ones, or only the "added" ones.
        top: The number of classes to return for each image.

    Returns:
        A prediction for each image. That of an unreadable image has a `problem` and no classes.
    """
    if top < 1:
        raise ZslbenchError(f"--top must be 1 or more, not {top}.")
    input_images = list_input_images(images)
    model = _resolve_model(model)
    candidates = Candidates.from_model_file(model.model_file, classes, among, examples)
    return predict_images(model, input_images, candidates, top)


def check_prediction_output(output: Path, inputs: Iterable[object], *, force: bool) -> None:
    """Raise `ZslbenchError` if predictions may not be written to `output`.

    Args:
        output: The file that is about to be written.
        inputs: The paths that the command reads, which are never replaced.
        force: Whether a file that is not a table of predictions may be replaced.
    """
    check_output(
        to_path(output), "a table of predictions", is_prediction_table, inputs=inputs, force=force
    )


def select_prediction_format(format: str | None, output: Path | None) -> str:
    """Return the format for `format_predictions`.

    Args:
        format: The requested format, if any.
        output: The file whose suffix determines the default format, if any.
    """
    return select_format(format, output and to_path(output), PREDICTION_FORMAT_BY_SUFFIX)


def format_predictions(predictions: list[Prediction], format: str) -> str:
    """Return the text that `zslbench predict` prints.

    Args:
        predictions: As `predict` returns them.
        format: "terminal", "csv" or "json".
    """
    return PREDICTION_FORMATS[format](predictions)


def write_predictions(predictions: list[Prediction], output: Path, format: str) -> None:
    """Write the text of `format_predictions` atomically.

    Args:
        predictions: As `predict` returns them.
        output: A file that `check_prediction_output` has accepted.
        format: "terminal", "csv" or "json".
    """
    write_output(to_path(output), format_predictions(predictions, format).encode())


def explain(
    model: Model | Path | str,
    image: ImageInput,
    output: Path | str | None = None,
    *,
    classes: ClassAttributeSource | None = None,
    examples: ExampleSource | None = None,
    among: str = "all",
    label: str | None = None,
    force: bool = False,
) -> Explanation:
    """Decompose a class's score on one image into the contributions of the attributes.

    Args:
        model: A loaded model, or the path of one.
        image: An image file or a PIL image.
        output: A PNG, PDF or SVG file to save a figure of the explanation in.
        classes: Classes to add to the model's, as for `predict`.
        examples: Example images, as for `predict`.
        among: The candidates, as for `predict`.
        label: The name of the class to explain. None explains the predicted class.
        force: Whether `output` may replace a file that is not such a figure.
    """
    if isinstance(image, Path | str) and to_path(image).is_dir():
        raise ZslbenchError(f"{to_path(image)} is a directory. Name one image to explain.")
    output_path = None if output is None else to_path(output)
    if output_path:
        model_path = model if isinstance(model, Path | str) else model.path
        _check_figure_output(output_path, [image, classes, model_path], force=force)
    (input_image,) = list_input_images([image])
    model = _resolve_model(model)
    candidates = Candidates.from_model_file(model.model_file, classes, among, examples)
    explanation = explain_image(model, input_image, candidates, label)
    if output_path:
        save_explanation(explanation, output_path)
    return explanation


def describe_explanation(explanation: Explanation) -> str:
    """Return the text that `zslbench explain` prints.

    Args:
        explanation: As `explain` returns it.
    """
    return format_explanation(explanation)


def _check_figure_output(output: Path, inputs: Iterable[object], *, force: bool) -> None:
    if output.suffix.lower() not in FIGURE_SUFFIXES:
        raise ZslbenchError(
            f"--output must end in {', '.join(FIGURE_SUFFIXES)}, but is {output.name}."
        )
    check_output(output, "an explanation", is_explanation_figure, inputs=inputs, force=force)


def _resolve_model(model: Model | Path | str) -> Model:
    return load_model(model) if isinstance(model, Path | str) else model
