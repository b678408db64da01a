"""An ensemble transform Kalman filter on the latent vectors of an `EnsemblePropagator`."""

from typing import NamedTuple

import numpy as np

from uqdyn.core.progress import track_progress
from uqdyn.rom.prediction import MEMBER_COUNT
from uqdyn.rom.propagator import EnsemblePropagator

FILTER_MEMBER_COUNT = 3 * MEMBER_COUNT
# Heuristics. The relative inflation per step is also limited by the unfiltered ensemble's spread.
MAX_INFLATION = 0.02
FORGETTING_FACTOR = 0.98  # of the adaptive estimate of the observation variances


class Observations(NamedTuple):
    """The linear model values[step] = state[step] @ operator + noise."""

    values: np.ndarray  # (step, column), NaN where missing
    operator: np.ndarray  # (mode, column)
    variances: np.ndarray  # (column,), of the noise


class FilterResult(NamedTuple):
    """The forecast ensembles, and the mean squared innovation beyond its predicted variance."""

    latents: np.ndarray  # (step, member, latent): MEMBER_COUNT members before each update
    excess_variances: np.ndarray  # (column,), whether or not the column is assimilated


def run_ensemble_filter(
    propagator: EnsemblePropagator,
    observations: Observations,
    is_assimilated: np.ndarray,
    seed: int,
) -> FilterResult:
    """Filter the columns of `observations` in the (column,) mask `is_assimilated`, from lead 1.

    A column's variance is raised above `observations.variances` when an exponential moving average
    of its innovations indicates a larger error.
    """
    rng = np.random.default_rng(seed)
    latent = unfiltered = propagator.sample_initial_latents(FILTER_MEMBER_COUNT, rng)
    adaptive_variances = observations.variances.copy()
    excess_sums = np.zeros(len(adaptive_variances))
    forecasts = []
    for lead, values in enumerate(track_progress(observations.values, "assimilating"), 1):
        leads = np.array([lead])
        latent = propagator.advance_latents(latent, leads, rng)[0]
        unfiltered = propagator.advance_latents(unfiltered, leads, rng)[0]
        subset = latent[:MEMBER_COUNT]
        forecasts.append(subset + latent.mean(axis=0) - subset.mean(axis=0))
        columns = np.isfinite(values) & is_assimilated
        if not columns.any():
            continue

        predicted = propagator.decode_latents(latent[None], leads)[0] @ observations.operator
        unexplained = np.square(values - predicted.mean(axis=0)) - predicted.var(axis=0)
        excess_sums += np.nan_to_num(unexplained - observations.variances)
        corrections = (1 - FORGETTING_FACTOR) * (unexplained - adaptive_variances)
        adaptive_variances[columns] += corrections[columns]
        variances = np.maximum(adaptive_variances, observations.variances)[columns]
        latent = apply_kalman_update(latent, predicted[:, columns], values[columns], variances)

        spread_ratios = unfiltered.std(axis=0) / (latent.std(axis=0) + 1e-300)
        latent += (latent - latent.mean(axis=0)) * np.clip(spread_ratios - 1, 0, MAX_INFLATION)
    observation_counts = np.isfinite(observations.values).sum(axis=0)
    return FilterResult(np.array(forecasts), excess_sums / np.maximum(observation_counts, 1))


def apply_kalman_update(
    members: np.ndarray, predicted: np.ndarray, observed: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Return the analysis ensemble of the symmetric square-root filter (Hunt et al., 2007).

    Its mean and covariance equal the Kalman filter's for the sample covariance of `members`.

    Args:
        members: The (member, latent) forecast ensemble.
        predicted: Each member's (member, column) predicted observations.
        observed: The (column,) observations.
        variances: Their (column,) independent error variances.
    """
    scale = np.sqrt(variances * (len(members) - 1))
    predicted_mean = predicted.mean(axis=0)
    innovation = (observed - predicted_mean) / scale
    left, singular_values, right = np.linalg.svd(
        (predicted - predicted_mean) / scale, full_matrices=False
    )
    projected_anomalies = left.T @ (members - members.mean(axis=0))
    mean_weights = (right @ innovation) * singular_values / (1 + singular_values**2)
    anomaly_weights = left * ((1 + singular_values**2) ** -0.5 - 1)
    return members + (mean_weights + anomaly_weights) @ projected_anomalies
