"""Principal component analysis of uncentred second moments."""

import numpy as np


def compute_principal_axes(samples: np.ndarray, max_rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Approximate the second moments M = XᵀX / n as AᵀA + diag(s²), with A of low rank.

    Args:
        samples: X, of shape (n, feature). It is not centred.
        max_rank: The maximum number of axes.

    Returns:
        A, of shape (axis, feature): the leading eigenvectors of M, each times the square root of
        its eigenvalue. And s, of shape (feature,): the root mean square that they don't explain.
    """
    moments = (samples.T @ samples).astype(float) / len(samples)
    eigenvalues, eigenvectors = np.linalg.eigh(moments)
    scaled_eigenvectors = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    axes = scaled_eigenvectors.T[::-1][:max_rank]
    residual_variance = moments.diagonal() - np.square(axes).sum(axis=0)
    return axes, np.sqrt(np.maximum(residual_variance, 0))
