"""The sampling of distinct classes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from zslbench.training.samplers import sample_distinct_classes


@given(st.integers(0, 10_000), st.integers(1, 300), st.integers(1, 40))
def test_distinct_classes_are_the_start_of_a_random_permutation(seed, class_count, limit):
    expected = np.random.default_rng(seed).random((3, class_count)).argsort(axis=1)[:, :limit]
    actual = sample_distinct_classes(class_count, limit, np.random.default_rng(seed), row_count=3)
    assert np.array_equal(actual, expected)
