"""Models that were trained with `--class-vectors`. Their images are noise."""

import pytest
import torch

from tests.support.dual_encoders import IMAGE_SIZE, save_tiny_dual_encoder
from tests.support.runs import shorten_whitening
from tests.support.text_encoders import CLASS_NAMES, prepare_zoo
from zslbench import api
from zslbench.errors import ZslbenchError


@pytest.fixture
def train_model(tmp_path, monkeypatch):
    """Return a function that trains a model on a tiny dual encoder."""
    backbone = save_tiny_dual_encoder(tmp_path, monkeypatch)
    shorten_whitening(monkeypatch)

    def train_with(class_vectors, select="last"):
        prepare_zoo(tmp_path, has_attributes=class_vectors is not None)
        options = {"backbone": backbone, "image_size": IMAGE_SIZE, "select": select}
        changes = {"steps": 2, "folds": 1}
        path = api.train("zoo", "model", class_vectors=class_vectors, changes=changes, **options)
        return api.load_model(path)

    return train_with


@pytest.fixture
def image(tmp_path):
    return tmp_path / "images" / CLASS_NAMES[0] / "0.jpg"


def predict_probabilities(model, image, **options):
    (prediction,) = api.predict(model, image, top=100, **options)
    return {guess.name: guess.probability for guess in prediction.guesses}


def test_class_is_added_by_its_name_alone(train_model, image, tmp_path):
    model = train_model(None, select="val")
    # `08.gnu` is a new name with the same text as the novel class `07.gnu`.
    (tmp_path / "more.csv").write_text(api.info(model.path, "csv") + "08.gnu\nokapi\n")
    probabilities = predict_probabilities(model, image, classes="more.csv")
    assert probabilities.keys() == {*CLASS_NAMES, "08.gnu", "okapi"}
    assert probabilities["08.gnu"] == pytest.approx(probabilities["07.gnu"], rel=1e-3)
    assert probabilities["okapi"] != probabilities["07.gnu"]
    assert predict_probabilities(model, image, classes=["08.gnu", "okapi"]) == probabilities
    assert 'names in "A photo of a {name}."' in api.info(model.path)
    with pytest.raises(ZslbenchError, match="takes one name on each row"):
        api.predict(model, image, classes="attributes.csv")
    with pytest.raises(ZslbenchError, match="was trained with names"):
        api.explain(model, image)


def test_combined_model_takes_attributes_names_or_examples(train_model, image):
    model = train_model("attributes+names", select="val")
    probabilities = predict_probabilities(model, image, classes={"08.gnu": [1, 1, 1]})
    assert probabilities["08.gnu"] == pytest.approx(probabilities["07.gnu"], rel=1e-3)
    by_name = predict_probabilities(model, image, classes=["okapi"])
    assert sum(by_name.values()) == pytest.approx(1, abs=1e-4)
    assert predict_probabilities(model, image, examples={"okapi": [image]}) != by_name
    explanation = api.explain(model, image, classes=["okapi"], label="okapi")
    total = sum(evidence.contribution for evidence in explanation.evidence)
    total += explanation.kernel_ridge_contribution + explanation.bias
    assert total == pytest.approx(explanation.score_difference, abs=1e-3)


def test_names_are_refused_after_the_encoder_changes(train_model, image, tmp_path, monkeypatch):
    model = train_model("names")
    seed_generator = torch.manual_seed
    monkeypatch.setattr(torch, "manual_seed", lambda seed: seed_generator(seed + 1))
    save_tiny_dual_encoder(tmp_path, monkeypatch)
    assert predict_probabilities(model, image).keys() == set(CLASS_NAMES)
    with pytest.raises(ZslbenchError, match="are not those that the model was trained with"):
        api.predict(model, image, classes=["okapi"])


@pytest.mark.parametrize(
    ("class_vectors", "message"),
    [("attributes.csv", "trained with vectors from a file"), ("attributes", "by its name alone")],
)
def test_other_models_refuse_names(class_vectors, message, train_model, image):
    model = train_model(class_vectors)
    assert predict_probabilities(model, image).keys() == set(CLASS_NAMES)
    with pytest.raises(ZslbenchError, match=message):
        api.predict(model, image, classes=["okapi"])
