"""A compressed ensemble covariance, from which each cell's variance is one matrix product.

For a block of steps, the covariance is expressed in the block's principal axes aᵢ:

    variance(step, cell) = Σᵢⱼ momentᵢⱼ(step) aᵢ(cell) aⱼ(cell)
                           + remainder(step) · pattern(cell) + white noise(cell)

The sum covers the EXACT_AXIS_COUNT leading axes. The remainder is the ensemble's variance outside
them, and its spatial pattern is the variance-weighted mean of the next axes' squares.
"""

from typing import NamedTuple

import numpy as np

EXACT_AXIS_COUNT = 10
REMAINDER_AXIS_COUNT = 22
MAX_SAMPLE_COUNT = 1024  # of the deviations that the axes are computed from


class EnsembleMoments(NamedTuple):
    """The compressed covariance of one block of steps."""

    axes: np.ndarray  # (axis, mode): the exact axes, then the remainder's weighted axes
    coefficients: np.ndarray  # (step, term): the upper triangle of moments, the remainder, and 1

    @classmethod
    def from_deviations(cls, deviations: np.ndarray) -> "EnsembleMoments":
        """Compress the members' (step, member, mode) `deviations` from the point forecast."""
        total_variances = np.vecdot(deviations, deviations).mean(axis=1, dtype=float)
        axes = _compute_axes(deviations, total_variances)
        coordinates = np.tensordot(deviations, axes[:EXACT_AXIS_COUNT], (2, 1))
        moments = coordinates.mT @ coordinates / deviations.shape[1]
        remainders = np.maximum(total_variances - np.trace(moments, axis1=1, axis2=2), 0)
        rows, columns = np.triu_indices(moments.shape[1])
        upper_triangles = moments[:, rows, columns] * np.where(rows == columns, 1, 2)
        coefficients = np.c_[upper_triangles, remainders, np.ones(len(remainders))]
        return cls(axes, coefficients.astype(np.float32))

    def compute_std(self, axis_fields: np.ndarray, white_noise_variance: np.ndarray) -> np.ndarray:
        """Return the (step, cell) standard deviation in a subset of the cells.

        Args:
            axis_fields: The (axis, cell) decoded `axes`.
            white_noise_variance: The (cell,) variance that the ensemble omits.
        """
        exact, remaining = np.split(axis_fields, [EXACT_AXIS_COUNT])
        products = [field * exact[index:] for index, field in enumerate(exact)]
        pattern = np.einsum("ac,ac->c", remaining, remaining)
        terms = np.vstack([*products, pattern, white_noise_variance], dtype=np.float32)
        variances = self.coefficients @ terms
        np.abs(variances, out=variances)  # round-off can make a variance negative
        return np.sqrt(variances, out=variances)


def _compute_axes(deviations: np.ndarray, total_variances: np.ndarray) -> np.ndarray:
    """Return the `axes` of `EnsembleMoments`, from a random sample of `deviations`.

    Each step is normalised by its entry of `total_variances`, so that all steps have equal weight.
    """
    step_count, member_count, _ = deviations.shape
    indices = np.random.default_rng(0).permutation(step_count * member_count)[:MAX_SAMPLE_COUNT]
    step_indices, member_indices = np.divmod(indices, member_count)
    norms = np.sqrt(total_variances[step_indices, None] + 1e-30, dtype=np.float32)
    samples = deviations[step_indices, member_indices] / norms
    eigenvalues, eigenvectors = np.linalg.eigh((samples.T @ samples).astype(float))
    axes = eigenvectors.T[::-1].astype(np.float32)

    remaining = slice(EXACT_AXIS_COUNT, EXACT_AXIS_COUNT + REMAINDER_AXIS_COUNT)
    variances = np.maximum(eigenvalues[::-1], 0)[remaining]
    axes[remaining] *= np.sqrt(variances / (variances.sum() + 1e-300))[:, None]
    return axes[: remaining.stop]
