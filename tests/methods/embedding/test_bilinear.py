"""The two orders of a bilinear classifier's products."""

import pytest
import torch

from tests.support.tensors import assert_close
from zslbench.methods.embedding.bilinear import make_product_classifier


@pytest.mark.parametrize("class_count", [2, 50])
def test_product_classifier_matches_its_definition(class_count):
    torch.manual_seed(0)
    features, w, class_vectors = torch.randn(7, 20), torch.randn(20, 4), torch.randn(class_count, 4)
    actual = make_product_classifier(w.double(), class_vectors)(features)
    assert_close(actual, features @ w @ class_vectors.T)
