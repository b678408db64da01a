"""Correction of a forecast with the readings of probes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from uqdyn.rom.ensemble_filter import Observations, run_ensemble_filter
from uqdyn.rom.prediction import Prediction
from uqdyn.rom.probes import MAX_PROBE_COUNT, Probe
from uqdyn.rom.propagator import EnsemblePropagator

MAX_FILTER_STEP_COUNT = 20_000


def assimilate(
    forecast: Prediction, probes: pd.DataFrame, readings: Any, *, noise: Any, seed: int = 0
) -> Prediction:
    """Return the forecast of each step given the earlier readings, by an ensemble Kalman filter.

    Args:
        forecast: A prediction of the default model that hasn't been assimilated.
        probes: A table like that of `place_probes`. Each probe reads the nearest cell.
        readings: The (step, probe) values from the forecast's first step, with NaN where one is
            missing. Steps after the last row are forecast without updates. The readings of a
            complex variable are complex.
        noise: The standard deviation of the readings' errors: a number, or one per probe. It
            applies to each part of a complex reading.
        seed: The seed of the filter's ensemble.

    Raises:
        ValueError: An argument is invalid, or a limit on the steps or the probes is exceeded.
    """
    if type(forecast) is not Prediction or isinstance(forecast.propagator, _ReplayPropagator):
        raise ValueError(
            "`forecast` must be a prediction of the default model that hasn't been assimilated."
        )
    resolved_probes = [Probe.from_record(forecast, record) for record in probes.to_dict("records")]
    readings = np.ma.array(readings, complex).filled(np.nan)
    step_count = int(forecast.leads.max())
    _validate_arguments(readings, noise, step_count, len(resolved_probes))

    columns = np.concatenate([probe.columns for probe in resolved_probes])
    probe_indices = _get_probe_indices(resolved_probes)
    observations = _create_observations(forecast, resolved_probes, columns, readings, noise)
    propagator = forecast.propagator
    result = run_ensemble_filter(propagator, observations, np.ones(len(columns), bool), seed)
    unresolved = _estimate_unresolved_variance(forecast, observations, columns, probe_indices, seed)
    replay = _ReplayPropagator(
        propagator=propagator, latents=result.latents, white_noise_std=propagator.white_noise_std
    )
    return replace(
        forecast, propagator=replay, residual_variance=forecast.residual_variance + unresolved
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class _ReplayPropagator(EnsemblePropagator):
    """Replays the filter's `latents`. A member's latent vector is one index into its members."""

    propagator: EnsemblePropagator
    latents: np.ndarray  # (lead, member, latent)

    def sample_initial_latents(self, member_count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(self.latents.shape[1])[:member_count, None]

    def advance_latents(
        self, latent: np.ndarray, leads: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return np.repeat(latent[None], len(leads), axis=0)

    def decode_latents(self, latents: np.ndarray, leads: np.ndarray) -> np.ndarray:
        member_indices = latents[..., 0]
        return self.propagator.decode_latents(
            self.latents[leads[:, None] - 1, member_indices], leads
        )


def _validate_arguments(
    readings: np.ndarray, noise: Any, step_count: int, probe_count: int
) -> None:
    if readings.shape[1:] != (probe_count,) or len(readings) > step_count:
        raise ValueError(
            f"`readings` must have up to {step_count} rows of {probe_count} probes; got the shape "
            f"{readings.shape}."
        )
    if np.isinf(readings).any():
        raise ValueError("`readings` must be finite or NaN; got an infinity.")
    if np.shape(noise) not in ((), (probe_count,)) or not np.all(np.greater(noise, 0)):
        raise ValueError(
            f"`noise` must be a positive number, or one for each of {probe_count} probes; got "
            f"{noise!r}."
        )
    if step_count > MAX_FILTER_STEP_COUNT or probe_count > MAX_PROBE_COUNT:
        raise ValueError(
            f"The limits are {MAX_FILTER_STEP_COUNT:,} steps and {MAX_PROBE_COUNT:,} probes; got "
            f"{step_count:,} steps and {probe_count:,} probes."
        )


def _get_probe_indices(probes: Sequence[Probe]) -> np.ndarray:
    """Return the index in `probes` of each observed column."""
    return np.repeat(np.arange(len(probes)), [len(probe.columns) for probe in probes])


def _create_observations(
    forecast: Prediction,
    probes: Sequence[Probe],
    columns: np.ndarray,
    readings: np.ndarray,
    noise: Any,
) -> Observations:
    """Convert `readings` to normalised deviations from the mean in the probes' `columns`."""
    basis = forecast.basis
    normalized = [
        probe.normalize_readings(readings[:, index]) for index, probe in enumerate(probes)
    ]
    values = np.full((forecast.leads.max(), len(columns)), np.nan)
    values[: len(readings)] = np.hstack(normalized) - basis.mean[columns]
    scales = np.array([probe.scale for probe in probes])
    noise_variances = np.square(noise / scales)[_get_probe_indices(probes)]
    return Observations(
        values=values,
        operator=basis.compute_observation_operator(columns),
        variances=noise_variances + forecast.white_noise_variance[columns],
    )


def _estimate_unresolved_variance(
    forecast: Prediction,
    observations: Observations,
    columns: np.ndarray,
    probe_indices: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Return the (cell,) variance of the error that the filter's ensemble doesn't span.

    Heuristic: a second filter assimilates only every other probe, and the excess variance at the
    held-out probes scales the spatial pattern of the unfiltered forecast's standard deviation.
    """
    is_assimilated = probe_indices % 2 == 0
    is_scored = is_assimilated if is_assimilated.all() else ~is_assimilated
    result = run_ensemble_filter(forecast.propagator, observations, is_assimilated, seed)
    axes = forecast.compute_error_axes().astype(np.float32)
    pattern = np.linalg.norm(forecast.basis.decode_fluctuations(axes), axis=0)
    excess_variance = max(result.excess_variances[is_scored].sum(), 0)
    return excess_variance / (pattern[columns][is_scored].sum() + 1e-300) * pattern
