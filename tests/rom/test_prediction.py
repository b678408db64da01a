import numpy as np
import pytest
import xarray as xr

from tests.rom.helpers import (
    fit_small_rom,
    forecast_run,
    make_hopf_run,
    make_phase,
)
from uqdyn.core.noise import sample_stratified_normal
from uqdyn.rom.prediction import MEMBER_COUNT
from uqdyn.rom.propagator import iter_ensemble_blocks


def test_std_matches_fully_decoded_ensemble(two_run_rom):
    forecast = forecast_run(two_run_rom, make_hopf_run(1.3))[0][::5]
    blocks = iter_ensemble_blocks(
        forecast.propagator, forecast.leads, MEMBER_COUNT, np.random.default_rng(0)
    )
    fields = two_run_rom.basis.expand(np.concatenate([states for _, states in blocks]))
    exact = np.sqrt(fields.var(axis=1) + forecast.white_noise_variance)
    np.testing.assert_allclose(two_run_rom.layout.flatten(forecast.std), exact, rtol=0.05)
    np.testing.assert_allclose(
        two_run_rom.layout.flatten(forecast.mean), fields.mean(axis=1), atol=1e-5
    )


def test_samples_are_smooth_and_match_forecast_std(two_run_rom):
    forecast, truth = forecast_run(two_run_rom, make_hopf_run(1.3).isel(time=slice(200)))
    samples = np.array([sample.u for sample in forecast.sample(200, seed=1)])
    assert samples.std(axis=0).mean() == pytest.approx(forecast.std.u.values.mean(), rel=0.1)
    assert np.diff(samples, axis=1).std() == pytest.approx(np.diff(truth.u, axis=0).std(), rel=0.15)


def test_single_member_draws_are_standard_normal():
    draws = sample_stratified_normal(1, 20_000, np.random.default_rng(0))
    assert np.quantile(draws, [0.025, 0.5, 0.84]) == pytest.approx([-1.96, 0, 1], abs=0.05)


@pytest.mark.parametrize("kind", ["oscillator", "updrom"])
@pytest.mark.parametrize("container", ["array", "dataset"])
def test_results_do_not_alias(kind, container):
    wave = np.sin(make_phase())
    run = wave.values if container == "array" else xr.Dataset({"u": wave, "area": 1 + wave.x})

    def get_results(forecast):
        yield from (forecast.mean, forecast.std, forecast.spread, forecast.std_in_time)
        yield from (*forecast.interval(), *forecast.interval(), forecast[:2].mean)

    model = fit_small_rom(run, kind)
    expected = [result * 1 for result in get_results(model.predict(run, steps=3))]
    for actual, original in zip(get_results(model.predict(run, steps=3)), expected, strict=True):
        if isinstance(actual, xr.Dataset):
            xr.testing.assert_equal(actual, original)
        else:
            np.testing.assert_array_equal(actual, original)
        actual *= 7
