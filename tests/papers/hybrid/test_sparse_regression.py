import numpy as np
import pytest

from uqdyn.papers.hybrid.sparse_regression import MAX_TERM_COUNT, fit_sparse_regression


def test_regression_keeps_largest_terms_up_to_limit():
    correlations = np.arange(1.0, MAX_TERM_COUNT + 4)
    correlations /= np.linalg.norm(correlations)
    coefficients, explained = fit_sparse_regression(np.eye(len(correlations)), correlations)
    assert coefficients == pytest.approx(np.r_[0, 0, 0, correlations[3:]])
    assert explained == pytest.approx(np.sum(correlations[3:] ** 2))


def test_regression_keeps_first_of_collinear_terms():
    coefficients, _ = fit_sparse_regression(np.ones((2, 2)), np.ones(2))
    assert coefficients == pytest.approx([1, 0])
