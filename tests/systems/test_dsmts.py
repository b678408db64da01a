import numpy as np
import pandas as pd
import pytest
from scipy import signal

import uqdyn
from uqdyn.io.dsmts import CHANNELS, read_dsmts
from uqdyn.systems.dsmts import RESPONSE_MODELS, build_first_order_filter, build_second_order_filter

# The mean and standard deviation of the first million rows of CATS (Fleith, 2023).
CATS_STATISTICS = {
    "aimp": (0.0101, 0.100),
    "amud": (-2.86, 9.83),
    "arnd": (21.57, 10.63),
    "asin1": (0.030, 0.700),
    "asin2": (0.003, 0.708),
    "adbr": (0.499, 0.500),
    "adfl": (0.603, 0.489),
    "bed1": (1.010, 0.710),
    "bed2": (0.202, 0.321),
    "bfo1": (10.93, 11.34),
    "bfo2": (45.46, 12.00),
    "bso1": (-2.86, 9.88),
    "bso2": (0.603, 0.684),
    "bso3": (0.300, 0.098),
    "ced1": (383.5, 137.6),
    "cfo1": (-10.79, 14.32),
    "cso1": (43.20, 15.72),
}


@pytest.fixture(scope="module")
def simulated_statistics():
    runs = [uqdyn.simulate_dsmts(1_000_000, seed=seed).agg(["mean", "std"]) for seed in range(3)]
    return sum(runs) / len(runs)


@pytest.mark.parametrize("name", CHANNELS)
def test_channel_statistics_match_cats(simulated_statistics, name):
    # A million rows hold only a few excursions of the random walk, so its statistics are noisy.
    mean_tolerance, std_tolerance = (1, 0.35) if name in ("arnd", "bfo1", "cfo1") else (0.15, 0.06)
    mean, std = CATS_STATISTICS[name]
    assert simulated_statistics[name]["mean"] == pytest.approx(mean, abs=mean_tolerance * std)
    assert simulated_statistics[name]["std"] == pytest.approx(std, rel=std_tolerance)


def test_response_models_reproduce_cats_rows_from_commands(find_external_file):
    real = read_dsmts(find_external_file("cats/rows_300.csv"), 300)
    simulated = real.drop(columns=list(RESPONSE_MODELS))
    for name, (linear_filter, compute_input) in RESPONSE_MODELS.items():
        forced = signal.lfilter(*linear_filter, compute_input(simulated))
        # Only the filter's initial state is fitted.
        unit_states = np.eye(len(linear_filter.denominator) - 1)
        free = np.transpose(
            [signal.lfilter(*linear_filter, 0 * forced, zi=z)[0] for z in unit_states]
        )
        simulated[name] = forced + free @ np.linalg.lstsq(free, real[name] - forced)[0]
        assert (simulated[name] - real[name]).pow(2).mean() ** 0.5 < 0.003 * CATS_STATISTICS[name][
            1
        ], name


def test_filter_step_responses_match_analytic_solutions():
    time, unit_step = np.arange(1, 201), np.ones(200)
    first_order = signal.lfilter(*build_first_order_filter(50), unit_step)
    assert first_order == pytest.approx(1 - np.exp(-time / 50))

    decay_rate, damped_frequency = 0.1 * 0.2, 0.1 * (1 - 0.2**2) ** 0.5
    phase = damped_frequency * time
    oscillation = np.cos(phase) + decay_rate / damped_frequency * np.sin(phase)
    second_order = signal.lfilter(*build_second_order_filter(0.1, 0.2), unit_step)
    assert second_order == pytest.approx(1 - np.exp(-decay_rate * time) * oscillation)


def test_short_run_is_prefix_of_long_run_with_same_seed():
    short, long = uqdyn.simulate_dsmts(100, seed=3), uqdyn.simulate_dsmts(5000, seed=3)
    pd.testing.assert_frame_equal(short, long[:100])
    assert list(short) == CHANNELS
    assert not short.equals(uqdyn.simulate_dsmts(100, seed=4))


@pytest.mark.parametrize("rows", [0, -1, 2.5, 10**9])
def test_invalid_row_count_raises(rows):
    with pytest.raises(ValueError, match="`rows`"):
        uqdyn.simulate_dsmts(rows)
