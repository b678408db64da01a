"""Sparse least squares by backward elimination."""

import numpy as np

# Heuristics: the size limit of a solution, and the fraction of the target's sum of squares that
# each of its terms must explain.
MAX_TERM_COUNT = 10
MIN_EXPLAINED_FRACTION_PER_TERM = 1e-5
# The ridge penalty grows with a term's index. Of collinear terms, such as x and x² for a binary x,
# the elimination therefore keeps the first.
RIDGE_PENALTY_PER_INDEX = 1e-12


def fit_sparse_regression(gram: np.ndarray, correlations: np.ndarray) -> tuple[np.ndarray, float]:
    """Solve y ≈ A w for a sparse w, where y and the columns of A have unit norm.

    Start with all terms. Remove the term whose removal increases the squared error least, until at
    most `MAX_TERM_COUNT` remain and each explains more than `MIN_EXPLAINED_FRACTION_PER_TERM`.

    Args:
        gram: AᵀA, with shape (term, term).
        correlations: Aᵀy, with shape (term,).

    Returns:
        The coefficients w, with shape (term,), and the fraction of ‖y‖² that they explain.
    """
    active = np.arange(len(gram))
    coefficients = np.zeros(len(gram))
    while len(active):
        penalty = np.diag(RIDGE_PENALTY_PER_INDEX * (1 + active))
        inverse = np.linalg.inv(gram[np.ix_(active, active)] + penalty)
        solution = inverse @ correlations[active]
        error_increases = solution**2 / inverse.diagonal()
        is_sparse = len(active) <= MAX_TERM_COUNT
        if is_sparse and error_increases.min() > MIN_EXPLAINED_FRACTION_PER_TERM:
            coefficients[active] = solution
            break
        active = np.delete(active, error_increases.argmin())
    return coefficients, float(coefficients @ correlations)
