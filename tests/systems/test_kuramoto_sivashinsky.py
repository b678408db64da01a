import numpy as np
import pytest
from scipy.io import loadmat

import uqdyn
from uqdyn.experiments.updrom.ks_jobs import compute_energy_spectrum, compute_valid_times
from uqdyn.systems.kuramoto_sivashinsky import KuramotoSivashinskySolver


def test_solution_matches_raissi_reference_at_t_50(find_external_file):
    reference = loadmat(find_external_file("kuramoto/KS_chaotic.mat"))
    u, time = reference["usol"][:-1].real, reference["t"].ravel()
    run = uqdyn.simulate_kuramoto_sivashinsky(period=32 * np.pi, start=u[:, 0], duration=50)
    assert np.abs(run.u[-1] - u[:, np.abs(time - 50).argmin()]).max() < 1e-4


@pytest.mark.parametrize("mode", [1, 3, 5])
def test_small_fourier_mode_grows_at_linear_rate(mode):
    k = 2 * np.pi * mode / 22
    start = 1e-9 * np.cos(k * np.arange(64) * 22 / 64)
    run = uqdyn.simulate_kuramoto_sivashinsky(viscosity=0.8, start=start, duration=3)
    np.testing.assert_allclose(run.u[-1], start * np.exp(3 * (k**2 - 0.8 * k**4)), atol=1e-16)


def test_solution_is_galilean_invariant():
    equation = KuramotoSivashinskySolver(1.0, point_count=66)
    start = equation.sample_initial_conditions(1, seed=0)[0]
    stationary, moving = (equation.integrate(start + speed, 2, 2.0)[-1] for speed in (0, 0.5))
    np.testing.assert_allclose(moving - 0.5, np.roll(stationary, 3), atol=1e-4)


def test_lyapunov_exponent_of_stable_equilibrium_equals_linear_rate():
    decaying = KuramotoSivashinskySolver(20.0, point_count=32)
    k = 2 * np.pi / 22
    assert decaying.estimate_lyapunov_exponents(np.zeros(32), 200) == pytest.approx(
        k**2 - 20 * k**4
    )


def test_lyapunov_exponent_of_chaotic_regime_is_near_0_05():
    chaotic = KuramotoSivashinskySolver(1.0, point_count=64)
    exponents = chaotic.estimate_lyapunov_exponents(
        chaotic.sample_initial_conditions(16, seed=0), 400
    )
    assert 0.03 < np.median(exponents) < 0.07


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"viscosity": 0}, "`viscosity` must be positive"),
        ({"period": float("inf")}, "`period` must be positive and finite; got inf"),
        ({"snapshot_interval": float("nan")}, "`snapshot_interval` must be positive"),
        ({"duration": -1}, "`duration` must be non-negative; got -1"),
        ({"start": np.zeros(8)}, "`start` must be at least 33 .* got 8"),
        ({"period": 1000}, "at least 1500"),
        ({"duration": 1e9}, "limit"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        uqdyn.simulate_kuramoto_sivashinsky(**arguments)


def test_valid_time_ends_at_first_threshold_crossing():
    truth = np.ones((1, 6, 3))
    assert compute_valid_times(truth + np.array([0, 0.4, 0.6, 0, 0, 0])[:, None], truth) == [1.0]


def test_energy_spectrum_of_sinusoid_has_one_peak():
    spectrum = compute_energy_spectrum(
        2 * np.sin(3 * np.linspace(0, 2 * np.pi, 65)[None, None, :-1])
    )
    np.testing.assert_allclose(spectrum, np.eye(16)[2], atol=1e-12)
