"""Ranking numbers, which counts where it can and sorts where it must."""

import numpy as np
import pytest

from regpipe.language.coercion import distinct_numbers


@pytest.mark.parametrize("lowest", [0, -7, 0.5, 2.0**52 - 3, -(2.0**53), 2.0**63, 1e300])
@pytest.mark.parametrize("step", [1, 3, 0.25, 1e12])
@pytest.mark.parametrize("extra", [[], [np.nan], [np.inf], [-np.inf, np.nan]])
def test_numbers_are_ranked_as_sorting_would_rank_them(lowest, step, extra):
    values = np.append(lowest + step * np.random.default_rng(1).integers(0, 9, 50).astype(float), extra)
    ranks, distinct = distinct_numbers(values)
    expected = sorted({value for value in values.tolist() if not np.isnan(value)})
    assert distinct.tolist() == expected
    assert ranks.tolist() == [-1 if np.isnan(value) else expected.index(value) for value in values.tolist()]
