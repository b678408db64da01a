"""The jobs that train and score the hybrid Transformer and its baselines on the DSMTS series."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate

import torch
from torch import Tensor

from uqdyn.core.serialization import deserialize_config, serialize_config
from uqdyn.core.training import get_weights, load_weights, seed_torch, select_device
from uqdyn.experiments.environment import isolate_environment
from uqdyn.experiments.hybrid import baselines, series_scores
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.experiments.hybrid.series_scores import ForecastFunction
from uqdyn.experiments.job import Result, define_job
from uqdyn.papers.hybrid.config import HybridConfig
from uqdyn.papers.hybrid.identification import fit_physics_operator
from uqdyn.papers.hybrid.network import SplineForecastNetwork, build_network
from uqdyn.papers.hybrid.physics_operator import PhysicsOperator
from uqdyn.papers.hybrid.training import predict_moments, train_network

REFERENCE_FIT_FUNCTIONS = {"persistence": baselines.fit_persistence, "ridge": baselines.fit_ridge}
PROFILED_STEP_COUNT = 2  # the optimizer's state exists only after the first step


@define_job("forecaster", revision=1, minutes=1, argument_keys={"config": "variant"})
def train_forecaster(
    *, series: SeriesSource, config: HybridConfig, seed: int, withhold: bool = False
) -> Result:
    """Train one network.

    Args:
        series: The data.
        config: The model and its hyperparameters.
        seed: The seed of the initialization, the batches and the dropout.
        withhold: Whether to exclude the training windows that contain high-variance rows.

    Returns:
        The weights by name, the serialized "variant", the training "curves" and the CPU "seconds".
    """
    splits = series.load_splits(withhold=withhold)
    operator, identification_seconds = None, 0.0
    if config.physics_weight:
        operator, identification_seconds = _identify_with_timing(series, withhold)
    start_time = time.process_time()
    with seed_torch(seed):
        network, curves = train_network(config, splits, select_device(None), operator)
    weights = get_weights(network)
    seconds = identification_seconds + time.process_time() - start_time
    return weights | {"variant": serialize_config(config), "curves": curves, "seconds": seconds}


def restore_forecaster(series: SeriesSource, members: Sequence[Result]) -> ForecastFunction:
    """Return the forecast of one result of `train_forecaster`, or of the ensemble of several."""
    networks = [_restore_network(series, member) for member in members]
    if len(networks) == 1:
        return partial(predict_moments, networks[0])
    return partial(_predict_ensemble_moments, networks)


@define_job("validation_scores", revision=1, minutes=0.05)
def score_on_validation(*, trained: Result, series: SeriesSource) -> Result:
    """Return the validation "rmse" and "crps" of `trained`, a result of `train_forecaster`."""
    forecast = restore_forecaster(series, [trained])
    scores = series_scores.compute_clean_scores(forecast, series, series.load_splits().validation)
    return {"rmse": scores["rmse"], "crps": scores["crps"]}


@define_job("forecaster_scores", revision=1, minutes=0.1)
def score_forecaster(*, series: SeriesSource, **members: Result) -> Result:
    """Score one result of `train_forecaster`, or the ensemble of several.

    Returns:
        The scores of `compute_all_scores`, the total training "seconds" of `members`, and the
        training "curves" of the first.
    """
    results = list(members.values())
    forecast = restore_forecaster(series, results)
    return series_scores.compute_all_scores(forecast, series) | {
        "seconds": sum(result["seconds"] for result in results),
        "curves": results[0]["curves"],
    }


@define_job("withheld_scores", revision=1, minutes=0.05)
def score_distribution_shift(*, series: SeriesSource, **members: Result) -> Result:
    """Return `compute_shift_scores` for one result of `train_forecaster`, or for an ensemble."""
    forecast = restore_forecaster(series, list(members.values()))
    return series_scores.compute_shift_scores(forecast, series)


@define_job("reference_scores", revision=1, minutes=0.3)
def score_reference_model(*, series: SeriesSource, name: str) -> Result:
    """Fit and score the reference model `name`: "persistence" or "ridge".

    Returns:
        The scores of `compute_all_scores`, the CPU "seconds" of the fit, and under "withheld" the
        shift scores of a second fit that excludes the high-variance rows.
    """

    def fit_forecast(*, withhold: bool) -> ForecastFunction:
        splits = series.load_splits(withhold=withhold)
        return series_scores.wrap_point_forecast(REFERENCE_FIT_FUNCTIONS[name](splits))

    start_time = time.process_time()
    forecast = fit_forecast(withhold=False)
    seconds = time.process_time() - start_time
    shift_scores = series_scores.compute_shift_scores(fit_forecast(withhold=True), series)
    scores = series_scores.compute_all_scores(forecast, series)
    return scores | {"seconds": seconds, "withheld": shift_scores}


@define_job("footprint", revision=1, minutes=0.1, argument_keys={"config": "variant"})
def measure_footprint(*, series: SeriesSource, config: HybridConfig) -> Result:
    """Return the parameter count ("weights") and the peak tensor memory of training."""
    splits = series.load_splits()
    device = select_device(None)
    with (
        isolate_environment(KINETO_LOG_LEVEL="6"),  # disables the profiler's log on stderr
        seed_torch(0),
        torch.autograd.profiler.profile(profile_memory=True) as profile,
    ):
        operator = fit_physics_operator(splits) if config.physics_weight else None
        short_config = replace(config, step_count=PROFILED_STEP_COUNT)
        network, _ = train_network(short_config, splits, device, operator)
    # The byte count of a deallocation is negative.
    memory_events = sorted(
        (event.start_ns(), event.nbytes())
        for event in profile.kineto_results.events()
        if event.name() == "[memory]" and event.device_type().name.lower() == device.type
    )
    return {
        "weights": sum(parameter.numel() for parameter in network.parameters()),
        "peak_bytes": max(accumulate(byte_count for _, byte_count in memory_events)),
    }


@lru_cache(maxsize=2)
def _identify_with_timing(series: SeriesSource, withhold: bool) -> tuple[PhysicsOperator, float]:
    """Return the physics operator, which all runs on `series` share, and its fit's CPU seconds."""
    splits = series.load_splits(withhold=withhold)
    start_time = time.process_time()
    operator = fit_physics_operator(splits)
    return operator, time.process_time() - start_time


def _restore_network(series: SeriesSource, result: Result) -> SplineForecastNetwork:
    config = deserialize_config(HybridConfig, result["variant"])
    network = build_network(config, series.load_splits().training)
    load_weights(network, result)
    return network.to(select_device(None)).eval()


def _predict_ensemble_moments(
    networks: Sequence[SplineForecastNetwork], histories: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the mean and the sample standard deviation of the members' means (section 3.9)."""
    member_means = torch.stack([predict_moments(network, histories)[0] for network in networks])
    mean = member_means.mean(dim=0)
    squared_deviations = member_means.sub_(mean).square_()  # in place, to limit memory
    return mean, squared_deviations.sum(dim=0).div_(len(networks) - 1).sqrt_()
