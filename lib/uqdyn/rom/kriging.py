"""Gaussian-process interpolation between runs, averaged over its hyperparameters."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

from uqdyn.core.serialization import declare_stored_keys

# Lengths and distances are in scaled parameters, in which a training range has the length 1.
PRIOR_SAMPLE_COUNT = 256
POSTERIOR_SAMPLE_COUNT = 12
LENGTH_SCALE_RANGE = (0.3, 30.0)
NUGGET_RANGE = (1e-11, 1e-4)
COST_DECIMALS = 9
JITTER = 1e-9

# Heuristics of the rough component and of the local variance.
ROUGH_LENGTH_SCALE = 0.02
WHITE_NOISE_FRACTION = 1e-3  # of the rough component's variance
MAX_PRIOR_ROUGHNESS = 1e4
VARIANCE_SMOOTHING_DISTANCE = 0.1

# Heuristics of the model discrepancy.
DISCREPANCY_FRACTION = 0.05  # of a parameter's linear effect, with two training values
DISCREPANCY_DECAY = 0.3  # per further training value
DISCREPANCY_LENGTH_SCALE = 0.05
NOISE_TO_ROUGHNESS = 1e6
PSEUDOINVERSE_TOLERANCE = 1e-6


@declare_stored_keys(
    points="points",
    roughness="roughness",
    noise_variance="noise",
    length_scales="lengths",
    nuggets="nuggets",
    probabilities="chances",
    signal_variances="scales",
)
@dataclass(frozen=True)
class Kriging:
    """values(ξ) ~ GP(0, s² (Matérn(ξ, ξ′) + nugget · rough(ξ, ξ′) + noise)), for several groups.

    The Matérn 5/2 kernel has one length scale per parameter. `rough` is an exponential kernel with
    a short length scale and the variance `roughness`. The groups have a common posterior of the
    length scales and the nugget, represented by weighted samples.

    The prior mean is 0, so values that differ little imply a long length scale. That makes the
    posterior variance informative with as few as two runs.
    """

    points: np.ndarray  # (run, parameter)
    roughness: np.ndarray  # (group, run), in units of the nugget
    noise_variance: np.ndarray  # (group, run)
    length_scales: np.ndarray  # (sample, parameter)
    nuggets: np.ndarray  # (sample,)
    probabilities: np.ndarray  # (sample,)
    signal_variances: np.ndarray  # (sample,), proportional to s²

    @classmethod
    def fit(
        cls,
        points: np.ndarray,
        values: np.ndarray,
        roughness: np.ndarray,
        noise_variance: np.ndarray,
        *,
        sample_count: float = 1.0,
    ) -> "Kriging":
        """Infer the hyperparameters by importance resampling from a log-uniform prior.

        Args:
            points: The scaled (run, parameter) parameters.
            values: The (run, output) values whose profile likelihood weights the prior's samples.
                They are modelled with the last group's `roughness` and `noise_variance`.
            roughness, noise_variance: As the attributes.
            sample_count: The effective number of independent outputs in `values`.
        """
        quantiles = qmc.Sobol(points.shape[1] + 1, scramble=False).random(PRIOR_SAMPLE_COUNT)
        nuggets = _map_to_log_uniform(quantiles[:, 0], *NUGGET_RANGE)
        length_scales = _map_to_log_uniform(quantiles[:, 1:], *LENGTH_SCALE_RANGE)
        covariances = _compute_covariances(
            points, roughness[-1:], noise_variance[-1:], length_scales, nuggets
        )[:, 0]
        variances = np.trace(np.linalg.solve(covariances, values @ values.T), axis1=1, axis2=2)
        costs = len(points) * np.log(variances + 1e-300) + np.linalg.slogdet(covariances).logabsdet

        # Systematic resampling preserves the posterior's spread. Equal costs, which a single run
        # always gives, are ordered by the nugget so that round-off doesn't determine the order.
        order = np.lexsort((nuggets, (costs - costs.min()).round(COST_DECIMALS)))
        cumulative = softmax(-sample_count * costs[order] / 2).cumsum()
        levels = (np.arange(POSTERIOR_SAMPLE_COUNT) + 0.5) / POSTERIOR_SAMPLE_COUNT
        indices, counts = np.unique(order[np.searchsorted(cumulative, levels)], return_counts=True)
        return cls(
            points=points,
            roughness=roughness,
            noise_variance=noise_variance,
            length_scales=length_scales[indices],
            nuggets=nuggets[indices],
            probabilities=counts / POSTERIOR_SAMPLE_COUNT,
            signal_variances=variances[indices],
        )

    def select_runs(self, run_indices: np.ndarray) -> "Kriging":
        """Return the process given only the runs at `run_indices`, with these hyperparameters."""
        return replace(
            self,
            points=self.points[run_indices],
            roughness=self.roughness[:, run_indices],
            noise_variance=self.noise_variance[:, run_indices],
        )

    def compute_posterior(
        self, point: np.ndarray, *, estimate_mean: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the linear maps from the runs' values to the posterior at `point`.

        Args:
            point: The (parameter,) scaled parameters.
            estimate_mean: If true, the prediction far from the runs tends to their generalised
                least-squares mean (ordinary kriging), and otherwise to 0 (simple kriging).

        Returns:
            The (group, run) `weights` and the (group, run, run) `factors`. For the values of group
            g, the mean is `weights[g] @ values`, and the variance is the sum of the squared rows of
            `factors[g] @ values`. Those rows are rescaled leave-one-out errors, weighted towards
            nearby runs, so the estimate of s² is local.
        """
        distances = _compute_distances(point[None], self.points)
        rough = self.roughness * np.exp(-distances / ROUGH_LENGTH_SCALE)
        smooth = _compute_smooth_kernels(point[None], self.points, self.length_scales)
        cross_covariances = smooth + self.nuggets[:, None, None] * rough
        covariances = _compute_covariances(
            self.points, self.roughness, self.noise_variance, self.length_scales, self.nuggets
        )
        weights = np.linalg.solve(covariances, cross_covariances[..., None])[..., 0]

        local_roughness = np.minimum(self.roughness[:, distances.argmin()], MAX_PRIOR_ROUGHNESS)
        prior_variances = 1 + (1 + WHITE_NOISE_FRACTION) * self.nuggets[:, None] * local_roughness
        variances = np.maximum(prior_variances - np.sum(weights * cross_covariances, axis=-1), 0)
        if estimate_mean:
            mean_weights = np.linalg.solve(covariances, np.ones(len(self.points)))
            multipliers = (1 - weights.sum(axis=-1)) / mean_weights.sum(axis=-1)
            weights += mean_weights * multipliers[..., None]

        # The median sample gives the variance: the shortest length scale would dominate a mean.
        order = np.argsort(variances[:, -1] * self.signal_variances)
        median_index = order[np.searchsorted(self.probabilities[order].cumsum(), 0.5)]
        precisions = np.linalg.inv(covariances[median_index])
        run_weights = compute_inverse_distance_weights(
            point, self.points, VARIANCE_SMOOTHING_DISTANCE
        )
        run_variances = np.outer(variances[median_index], run_weights)
        row_scales = np.sqrt(run_variances / np.abs(np.einsum("gii->gi", precisions)))
        return np.tensordot(self.probabilities, weights, 1), row_scales[..., None] * precisions

    def estimate_model_discrepancy(self, point: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return a further (group,) standard deviation at `point`, for (run, group) `values`.

        Heuristic: a few runs may lie on a smooth surface by coincidence. Between the training
        values of a parameter, a fraction of its linear effect is therefore treated as uncertain.
        That fraction decreases geometrically with the number of distinct training values.
        """
        run_count = len(self.points)
        run_weights = (self.roughness + NOISE_TO_ROUGHNESS * self.noise_variance) ** -0.5
        design = run_weights[..., None] * np.c_[np.ones(run_count), self.points]
        targets = (run_weights * values.T)[..., None]
        slopes = (np.linalg.pinv(design, PSEUDOINVERSE_TOLERANCE) @ targets)[:, 1:, 0]

        ranges = np.ptp(self.points, axis=0)
        distinct_counts = np.minimum(
            [len(set(column)) for column in self.points.T],
            1 + run_count / (np.count_nonzero(ranges) or 1),
        )
        fractions = DISCREPANCY_FRACTION * DISCREPANCY_DECAY ** (distinct_counts - 2)
        nearest_distances = np.abs(self.points - point).min(axis=0)
        decorrelations = -np.expm1(-nearest_distances / DISCREPANCY_LENGTH_SCALE)
        return np.linalg.norm(slopes * (fractions * ranges * decorrelations**0.5), axis=1)


def compute_inverse_distance_weights(
    point: np.ndarray, points: np.ndarray, smoothing_distance: float = 1e-3
) -> np.ndarray:
    """Return Shepard weights of `points`, ∝ 1 / (distance² + `smoothing_distance`²), of sum 1."""
    weights = 1 / (_compute_distances(point[None], points)[0] ** 2 + smoothing_distance**2)
    return weights / weights.sum()


def compute_variance_reduction(candidates: np.ndarray, training_points: np.ndarray) -> np.ndarray:
    """Return the fraction of each candidate's variance that a run at each candidate would remove.

    It is the squared posterior correlation of a Matérn process, given `training_points`, whose
    length scales are the ranges of all points. The arguments have the shape (point, parameter),
    and the result (candidate, candidate).
    """
    points = np.r_[training_points, candidates]
    points = points / np.maximum(np.ptp(points, axis=0), 1e-12)
    kernel = _compute_matern_kernel(points, points) + JITTER * np.eye(len(points))
    training, test = slice(len(training_points)), slice(len(training_points), None)
    cross = kernel[test, training]
    posterior = kernel[test, test] - cross @ np.linalg.solve(kernel[training, training], cross.T)
    return posterior**2 / np.outer(posterior.diagonal(), posterior.diagonal())


def _map_to_log_uniform(quantiles: np.ndarray, low: float, high: float) -> np.ndarray:
    return low * (high / low) ** quantiles


def _compute_covariances(
    points: np.ndarray,
    roughness: np.ndarray,
    noise_variance: np.ndarray,
    length_scales: np.ndarray,
    nuggets: np.ndarray,
) -> np.ndarray:
    """Return the (sample, group, run, run) covariances for these attributes of `Kriging`."""
    identity = np.eye(len(points))
    correlation = np.exp(-_compute_distances(points, points) / ROUGH_LENGTH_SCALE)
    correlation += WHITE_NOISE_FRACTION * identity
    rough_std = np.sqrt(roughness)
    rough = rough_std[:, :, None] * correlation * rough_std[:, None]
    smooth = _compute_smooth_kernels(points, points, length_scales)[:, None]
    return smooth + np.multiply.outer(nuggets, rough) + noise_variance[..., None] * identity


def _compute_smooth_kernels(
    first: np.ndarray, second: np.ndarray, length_scales: np.ndarray
) -> np.ndarray:
    """Return the (sample, first, second) Matérn kernels for (sample, parameter) `length_scales`."""
    return _compute_matern_kernel(first / length_scales[:, None], second / length_scales[:, None])


def _compute_matern_kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the Matérn 5/2 correlation between two sets of points, for a length scale of 1."""
    scaled = 5**0.5 * _compute_distances(first, second)
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)


def _compute_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.linalg.norm(first[..., :, None, :] - second[..., None, :, :], axis=-1)
