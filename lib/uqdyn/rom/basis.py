"""Proper orthogonal decomposition (POD): the linear map between fields and states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# The anchors are the snapshots that a basis is computed from.
MAX_ANCHORS_PER_RUN = 160
MAX_ANCHOR_COUNT = 2048
GRAM_BLOCK_VALUE_COUNT = 2**23
# A mode whose singular value is below this fraction of the largest is single-precision noise.
NOISE_FLOOR = 1e-5
# The dynamics omit trailing modes that together hold less than this fraction of the variance.
NEGLIGIBLE_VARIANCE_FRACTION = 1e-7
RECONSTRUCTION_TOLERANCE = 2e-3  # relative
CONSTANT_SNAPSHOTS_MESSAGE = "Every snapshot is the same, so there are no dynamics to learn."


@dataclass(frozen=True)
class PODBasis:
    """field = mean + scale · state @ modes.

    The modes are orthonormal in the inner product with `weights`. By Parseval's identity, a squared
    error in the state is therefore proportional to the weighted squared error in the field.

    Attributes:
        mean: The (cell,) mean, which is NaN in masked cells.
        modes: The (mode, cell) modes, which are 0 in masked cells, or None for the identity.
        scale: The factor that makes the states of order 1.
        weights: The (cell,) weights of the inner product, or None if they are equal.
    """

    mean: np.ndarray
    modes: np.ndarray | None
    scale: float
    weights: np.ndarray | None = None

    @property
    def size(self) -> int:
        """The number of modes."""
        return len(self.mean if self.modes is None else self.modes)

    def project(self, fields: np.ndarray) -> np.ndarray:
        """Return the (..., mode) states of (..., cell) `fields`."""
        deviations = self._subtract_mean(fields)
        if self.weights is not None:
            deviations *= self.weights
        return (deviations if self.modes is None else deviations @ self.modes.T) / self.scale

    def expand(self, states: np.ndarray) -> np.ndarray:
        """Return the (..., cell) fields of (..., mode) `states`."""
        fields = self.decode_fluctuations(states)
        fields += self.mean
        return fields

    def decode_fluctuations(
        self, states: np.ndarray, cells: slice | np.ndarray = slice(None)
    ) -> np.ndarray:
        """Return the fields of (..., mode) `states` in `cells`, without the mean."""
        scaled = states * self.scale
        return scaled[..., cells] if self.modes is None else scaled @ self.modes[:, cells]

    def compute_observation_operator(self, cells: np.ndarray) -> np.ndarray:
        """Return the (mode, cell) matrix that maps a state to its fluctuations in `cells`."""
        return self.decode_fluctuations(np.eye(self.size, dtype=np.float32), cells)

    def compute_cell_variance(self, mode_std: np.ndarray) -> np.ndarray:
        """Return the (cell,) variance for independent modes with the (mode,) `mode_std`."""
        variances = np.square(mode_std * self.scale)
        if self.modes is None:
            return variances
        return np.einsum("m,mc,mc->c", variances.astype(np.float32), self.modes, self.modes)

    def compute_residuals(self, fields: np.ndarray) -> np.ndarray:
        """Return the part of (time, cell) `fields` outside the basis, with 0 in masked cells."""
        return self._subtract_mean(fields) - self.decode_fluctuations(self.project(fields))

    def append_modes(self, snapshots: np.ndarray, mode_count: int) -> "PODBasis":
        """Return the basis with up to `mode_count` further modes, for the residual of `snapshots`.

        The existing modes, and so the existing coordinates of any state, are unchanged.
        """
        if self.modes is None:
            return self
        sqrt_weights = compute_sqrt_weights(self.weights)
        residuals = self.compute_residuals(snapshots) * sqrt_weights
        min_singular_value = NOISE_FLOOR * np.linalg.norm(np.nan_to_num(snapshots) * sqrt_weights)
        new_modes = _compute_leading_modes(residuals, mode_count, min_singular_value)
        old_modes = self.modes * sqrt_weights
        new_modes -= new_modes @ old_modes.T @ old_modes
        return replace(
            self, modes=np.r_[self.modes, _orthonormalize_rows(new_modes) / sqrt_weights]
        )

    def _subtract_mean(self, fields: np.ndarray) -> np.ndarray:
        deviations = fields - self.mean
        deviations[..., np.flatnonzero(np.isnan(self.mean))] = 0
        return deviations


def select_anchor_indices(
    length: int, run_count: int = 1, max_total_count: int = MAX_ANCHOR_COUNT
) -> np.ndarray:
    """Return the indices of the anchors of a run of `length` snapshots.

    The run is one of `run_count`, which together get about `max_total_count` anchors or fewer.
    Heuristic: the spacing grows quadratically, because transients occur early.
    """
    count = max(2, min(MAX_ANCHORS_PER_RUN, min(max_total_count, MAX_ANCHOR_COUNT) // run_count))
    if length <= count:
        return np.arange(length)
    return np.arange(count) + (np.linspace(0, 1, count) ** 3 * (length - count)).astype(int)


def select_anchor_snapshots(runs: Sequence[np.ndarray]) -> np.ndarray:
    """Return the concatenated anchors of `runs`, each of which has time as its first axis."""
    return np.concatenate([run[select_anchor_indices(len(run), len(runs))] for run in runs])


def compute_pod(
    snapshots: np.ndarray, mode_count: int | None, weights: np.ndarray | None = None
) -> PODBasis:
    """Return the POD basis of (snapshot, cell) `snapshots`, by the method of snapshots.

    Args:
        mode_count: The maximum number of modes, or None for the identity basis. The states are
            scaled so that the mean of ‖state‖² is `mode_count`, or else the number of cells.
        weights: The (cell,) weights of the inner product. The identity basis ignores them.

    Raises:
        ValueError: All snapshots are equal.
    """
    mean = snapshots.mean(axis=0, dtype=np.float64).astype(np.float32)
    basis = PODBasis(mean, None, 1.0)
    states = basis.project(snapshots)
    if not states.any():
        raise ValueError(CONSTANT_SNAPSHOTS_MESSAGE)
    if mode_count is not None:
        sqrt_weights = compute_sqrt_weights(weights)
        states *= sqrt_weights
        modes = _compute_leading_modes(states, mode_count)
        states = states @ modes.T
        modes /= sqrt_weights
        basis = PODBasis(mean, modes, 1.0, weights)
    energy = np.square(states, dtype=float).sum(axis=1).mean()
    return replace(basis, scale=float(np.sqrt(energy / (mode_count or len(mean)))))


def reconstruct_aligned_basis(snapshots: np.ndarray, states: np.ndarray, scale: float) -> PODBasis:
    """Return the basis with this `scale` in which `snapshots` have the coordinates `states`.

    The modes solve the orthogonal Procrustes problem, so they don't depend on an SVD's signs.

    Raises:
        ValueError: `states` aren't a projection of `snapshots`, within RECONSTRUCTION_TOLERANCE.
    """
    mean = snapshots.mean(axis=0, dtype=np.float64).astype(np.float32)
    modes = None
    if states.shape != snapshots.shape:
        modes = _orthonormalize_rows(states.T.astype(np.float64) @ (snapshots - mean))
    basis = PODBasis(mean, modes, scale)
    error = np.linalg.norm(basis.project(snapshots) - states) / np.linalg.norm(states)
    if not error < RECONSTRUCTION_TOLERANCE:
        raise ValueError(
            f"The projection of `snapshots` differs from the stored `states` by a relative error "
            f"of {error:.1e}; the tolerance is {RECONSTRUCTION_TOLERANCE:.0e}."
        )
    return basis


def compute_sqrt_weights(weights: np.ndarray | None) -> np.ndarray | np.float32:
    """Return the factors that make the inner product with `weights` Euclidean."""
    return np.float32(1) if weights is None else np.sqrt(weights)


def compute_canonical_signs(vectors: np.ndarray) -> np.ndarray:
    """Return the sign of the largest entry, by magnitude, of each column of `vectors`.

    Multiplying eigenvectors by these signs makes them independent of the LAPACK implementation.
    """
    return np.sign(vectors[np.abs(vectors).argmax(axis=0), range(vectors.shape[1])])


def compute_mode_coefficients(
    gram: np.ndarray, mode_count: int, min_singular_value: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Solve the method of snapshots (Sirovich, 1987) for a (snapshot, snapshot) `gram` matrix.

    Returns the (mode, snapshot) coefficients of up to `mode_count` leading modes, and their
    singular values. Those below `min_singular_value`, or below NOISE_FLOOR times the
    largest, are dropped.
    """
    eigenvalues, vectors = np.linalg.eigh(gram)
    singular_values = np.sqrt(np.maximum(eigenvalues[::-1][:mode_count], 0))
    count = int(np.sum(singular_values > max(min_singular_value, NOISE_FLOOR * singular_values[0])))
    vectors, singular_values = vectors[:, ::-1][:, :count], singular_values[:count]
    return (vectors * compute_canonical_signs(vectors) / singular_values).T, singular_values


def _compute_leading_modes(
    snapshots: np.ndarray, mode_count: int, min_singular_value: float = 0
) -> np.ndarray:
    """Return up to `mode_count` leading right singular vectors of (snapshot, cell) `snapshots`."""
    blocks = np.array_split(snapshots, 1 + snapshots.size // GRAM_BLOCK_VALUE_COUNT, axis=1)
    gram = np.zeros((len(snapshots), len(snapshots)))
    for block in blocks:
        values = block.astype(float)
        gram += values @ values.T
    coefficients, _ = compute_mode_coefficients(gram, mode_count, min_singular_value)
    return np.hstack([(coefficients @ block).astype(np.float32) for block in blocks])


def _orthonormalize_rows(rows: np.ndarray) -> np.ndarray:
    """Return the matrix with orthonormal rows that is nearest to `rows`: its polar factor."""
    left, _, right = np.linalg.svd(rows, full_matrices=False)
    return (left @ right).astype(np.float32)
