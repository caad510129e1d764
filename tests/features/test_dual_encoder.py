"""The image tower of a dual encoder as a backbone."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from PIL import Image

from tests.support import dual_encoders
from tests.support.runs import make_fast_request
from zslbench import api
from zslbench.errors import UnknownNameError, ZslbenchError
from zslbench.features import backbone_selection
from zslbench.features.backbone_shapes import measure_shape
from zslbench.features.dual_encoder import load_dual_encoder, load_tower_config
from zslbench.features.dual_encoder_backbone import (
    create_image_tower,
    get_tower_config,
    load_image_tower,
)
from zslbench.features.input_spec import FeatureLayout
from zslbench.features.layouts import resolve_layout

BOTH_TYPES = pytest.mark.parametrize("name", ["clip", "siglip"], indirect=True)


@pytest.fixture
def name(request, tmp_path, monkeypatch):
    load_tower_config.cache_clear()
    model_type = getattr(request, "param", "clip")
    yield dual_encoders.save_tiny_dual_encoder(tmp_path, monkeypatch, model_type)
    load_tower_config.cache_clear()


@BOTH_TYPES
@pytest.mark.parametrize("image_size", [None, 48])
def test_image_tower_equals_transformers_model(name, image_size):
    backbone = load_image_tower(name, image_size)
    size = image_size or dual_encoders.IMAGE_SIZE
    images = torch.randn(2, 3, size, size, generator=torch.Generator().manual_seed(0))
    model = load_dual_encoder(name)
    expected = model.get_image_features(images, interpolate_pos_encoding=True)
    patch_tokens = expected.last_hidden_state
    if name == "tiny/clip":
        patch_tokens = model.vision_model.post_layernorm(patch_tokens[:, 1:])

    outputs = backbone.network(images)

    torch.testing.assert_close(outputs["pooled"], expected.pooler_output)
    torch.testing.assert_close(outputs["regions"], patch_tokens)
    shape = measure_shape(name, image_size)
    assert (shape.region_count, shape.channel_count) == patch_tokens.shape[1:]
    assert shape.pooled_shape == (1, expected.pooler_output.shape[1])


@BOTH_TYPES
def test_preprocessing_equals_image_processor(name):
    pixels = np.random.default_rng(0).integers(256, size=(8, 16, 3), dtype=np.uint8)
    image = Image.fromarray(pixels).resize((128, 64), Image.Resampling.BILINEAR)
    backbone = load_image_tower(name)
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    expected = processor(image, return_tensors="pt").pixel_values
    actual = backbone.normalize_pixels(torch.from_numpy(backbone.crop_image(image))[None])
    torch.testing.assert_close(actual, expected, atol=0.04, rtol=0)  # Two of 255 levels.


@BOTH_TYPES
def test_intermediate_maps_equal_hidden_states(name):
    images = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    states = load_dual_encoder(name).vision_model(images, output_hidden_states=True).hidden_states
    tower = load_image_tower(name).network.model
    feature_maps = tower.forward_intermediates(images, indices=2, intermediates_only=True)
    for feature_map, tokens in zip(feature_maps, states[-2:], strict=True):
        torch.testing.assert_close(feature_map.flatten(2).mT, tokens[:, -16:])


@BOTH_TYPES
def test_create_image_tower_rebuilds_network_without_model_files(name, tmp_path, monkeypatch):
    network = load_image_tower(name).network
    monkeypatch.chdir(tmp_path.parent)
    rebuilt = create_image_tower(get_tower_config(network), 32)
    rebuilt.load_state_dict(network.state_dict())
    images = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(rebuilt(images), network(images))


def test_freeze_stages_counts_embeddings_as_one_stage(name):
    network = load_image_tower(name).network
    network.freeze_stages(2)
    frozen = {key for key, value in network.model.named_parameters() if not value.requires_grad}
    assert frozen == {
        key
        for key, _ in network.model.named_parameters()
        if key.startswith(("embeddings.", "input_norm.", "layers.0."))
    }


@pytest.mark.parametrize(
    ("method", "setting"),
    [("eszsl", "pretrained"), ("composer", "finetuned"), ("lfgaa", "finetuned")],
)
def test_run_with_dual_encoder_uses_flat_paths(archive, name, workspace, method, setting):
    request = make_fast_request(method, 0)
    if setting == "finetuned":
        request.changes.update(finetune_head_steps=2, finetune_steps=2)
    api.run(replace(request, backbone=name, setting=setting, image_size=None, select="last"))
    [cell] = api.cells("table2")
    assert (cell.backbone, cell.made_with["image_size"], cell.is_stale) == (name, 32, False)
    for directory in ("backbones", "locks"):
        assert all(path.is_file() for path in (workspace.home / directory).iterdir())
    assert all("-tiny--clip-" in path.name for path in workspace.home.glob("features/*"))


def test_resolve_layout_gives_dual_encoder_one_stage(archive, name):
    preferred = FeatureLayout(("crop", "mirrored-whole"), stage_count=3)
    assert resolve_layout(preferred, archive, name, None) == replace(preferred, stage_count=1)


def test_image_size_must_be_multiple_of_patch_size(archive, name):
    with pytest.raises(ZslbenchError, match=r"patch size, 8.* Use 40 or 48"):
        backbone_selection.select_backbone(archive, name, "", 44)


@pytest.mark.parametrize("text", ["../a", "a/b/c", "/a/b", "a/..", "a/b--c", "timm/resnet18"])
def test_resolve_backbone_name_rejects_invalid_repository_name(text):
    with pytest.raises(UnknownNameError):
        backbone_selection.resolve_backbone_name(text)


def test_missing_transformers_error_names_extra(archive, name, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ZslbenchError, match=r"^Dual encoders .*pip install .\.\[text\]"):
        backbone_selection.select_backbone(archive, name, "", None)


def test_other_model_type_is_rejected(name):
    transformers.ViTConfig().save_pretrained(name)
    with pytest.raises(ZslbenchError, match="tiny/clip has the model type 'vit'"):
        load_tower_config(name)


def test_remote_code_is_not_executed(name, tmp_path):
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (tmp_path / name / "config.json").write_text(json.dumps(config))
    (tmp_path / name / "custom.py").write_text("open('executed', 'w').close()")
    with pytest.raises(ZslbenchError, match="custom code"):
        load_tower_config(name)
    assert not (tmp_path / "executed").exists()


def test_pickled_weights_are_not_loaded(name, tmp_path):
    path = tmp_path / name / "model.safetensors"
    torch.save(safetensors.torch.load_file(path), path.with_name("pytorch_model.bin"))
    path.unlink()
    with pytest.raises(ZslbenchError, match="must include safetensors weights"):
        load_image_tower(name)


def test_missing_weights_are_not_initialized_randomly(name, tmp_path):
    path = tmp_path / name / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    del weights["visual_projection.weight"]
    safetensors.torch.save_file(weights, path)
    with pytest.raises(ZslbenchError, match=r"lack visual_projection\.weight"):
        load_image_tower(name)
