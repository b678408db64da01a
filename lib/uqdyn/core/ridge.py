"""Ridge regression for several penalties from one eigendecomposition."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np


def solve_ridge_path(
    gram: Any, cross_moments: Any, penalties: Iterable[float], features: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """Yield the weights W = (XᵀX + λI)⁻¹ XᵀY, of shape (feature, target), for each penalty λ.

    Args:
        gram: XᵀX, of shape (feature, feature).
        cross_moments: XᵀY, of shape (feature, target).
        penalties: The values of λ.
        features: If given, of shape (sample, feature), the predictions `features` @ W are yielded
            instead. That is cheaper than forming W if there are few samples.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    left_factor = eigenvectors if features is None else features @ eigenvectors
    for penalty in penalties:
        shifted_eigenvalues = np.maximum(eigenvalues, 0) + penalty
        yield np.linalg.multi_dot(
            [left_factor / shifted_eigenvalues, eigenvectors.T, cross_moments]
        )
