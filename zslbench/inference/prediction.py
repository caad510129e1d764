"""Classifying images."""

from collections.abc import Callable, Sequence
from contextlib import closing

from PIL import Image
from torch import Tensor

from zslbench.errors import ZslbenchError
from zslbench.features.decoder_pool import is_decoder_process
from zslbench.features.extraction import Batch
from zslbench.inference.candidates import Candidates
from zslbench.inference.input_images import InputImage
from zslbench.inference.model import Model
from zslbench.inference.novelty import NoveltyScorer
from zslbench.inference.output_layer import OutputLayer
from zslbench.inference.outputs import Guess, Prediction
from zslbench.runtime.progress import track_progress

DECIMALS = 6


def predict_images(
    model: Model, images: Sequence[InputImage], candidates: Candidates, top_k: int
) -> list[Prediction]:
    """Return the `top_k` classes of each image. An unreadable image gets an error instead."""
    score_embeddings = make_scoring_function(model, model.build_output_layer(candidates))
    errors: dict[int, str] = {}

    def load_image(index: int) -> Image.Image:
        try:
            return model.decode_image(images[index])
        except ZslbenchError as error:
            if is_decoder_process():  # Only the parent can record the error.
                raise
            errors[index] = str(error)
            side = model.backbone.resized_short_side
            return Image.new("RGB", (side, side))  # A placeholder keeps the indices aligned.

    def process_samples(samples: Tensor) -> Batch:
        return score_embeddings(model.classifier.compute_embeddings(samples)[0])

    predictions: list[Prediction] = []
    with (
        track_progress("Predicting", len(images)) as advance_progress,
        closing(model.map_batches(process_samples, load_image, len(images))) as batches,
    ):
        for batch in batches:
            start, batch_size = len(predictions), len(batch["scores"])
            names = [image.name for image in images[start : start + batch_size]]
            predictions += build_predictions(names, batch, candidates, top_k)
            advance_progress(batch_size)
    for index, message in errors.items():
        predictions[index] = Prediction(images[index].name, [], message)
    return predictions


def make_scoring_function(model: Model, layer: OutputLayer) -> Callable[[Tensor], Batch]:
    """Return a map from embeddings to "scores", "probabilities", "novelty" and "is_unknown".

    The last two are omitted if the model has no novelty detector.
    """
    detector, novelty_scorer = model.metadata.calibration.novelty, NoveltyScorer(layer)

    def score_embeddings(embeddings: Tensor) -> Batch:
        scores = layer.compute_scores(embeddings)
        outputs = {"scores": scores, "probabilities": (scores / layer.temperature).softmax(dim=1)}
        if detector:
            novelty = novelty_scorer.compute_novelty(detector, embeddings, scores)
            outputs |= {"novelty": novelty, "is_unknown": novelty > detector.threshold}
        return outputs

    return score_embeddings


def build_predictions(
    image_names: Sequence[str], outputs: Batch, candidates: Candidates, top_k: int
) -> list[Prediction]:
    """Convert the `outputs` of a scoring function, and keep the `top_k` classes of each image."""
    top_labels = outputs["scores"].argsort(descending=True, stable=True)[:, :top_k]
    top_probabilities = outputs["probabilities"].gather(1, top_labels)
    predictions = []
    for row, image_name in enumerate(image_names):
        pairs = zip(top_labels[row].tolist(), top_probabilities[row].tolist(), strict=True)
        guesses = [
            Guess(candidates.names[label], candidates.kinds[label], round(probability, DECIMALS))
            for label, probability in pairs
        ]
        novelty, is_unknown = None, None
        if "novelty" in outputs:
            novelty = round(float(outputs["novelty"][row]), DECIMALS)
            is_unknown = bool(outputs["is_unknown"][row])
        predictions.append(Prediction(image_name, guesses, None, novelty, is_unknown))
    return predictions
