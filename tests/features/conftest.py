"""The dataset that the feature tests share."""

import pytest

from zslbench import api
from zslbench.data.archive import DatasetArchive, get_dataset_path
from zslbench.features import block_index


@pytest.fixture
def archive(synthetic_cub, workspace, monkeypatch):
    """The dataset `birds`, whose 64 samples fill 4 blocks of a feature file."""
    monkeypatch.setattr(block_index, "BLOCK_SIZE", 16)
    api.prepare("birds", synthetic_cub.sources)
    return DatasetArchive.open(get_dataset_path("birds", workspace))
