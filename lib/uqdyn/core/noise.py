"""Gaussian noise for ensembles: AR(1) processes, antithetic variates and stratified samples."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri


def generate_ar1_noise(
    white_noise: np.ndarray, autocorrelation: float, initial_value: np.ndarray, axis: int = 0
) -> np.ndarray:
    """Filter white noise into a first-order autoregressive process with the same variance.

    x[t] = ρ x[t − 1] + √(1 − ρ²) ε[t]

    Args:
        white_noise: ε, with time along `axis`.
        autocorrelation: ρ, the lag-one autocorrelation, in [−1, 1].
        initial_value: x[−1], with the shape of `white_noise` but length 1 along `axis`.
        axis: The time axis.

    Returns:
        x, with the shape of `white_noise`.
    """
    innovation_scale = (1 - autocorrelation**2) ** 0.5
    initial_state = autocorrelation * initial_value
    noise, _ = lfilter([innovation_scale], [1, -autocorrelation], white_noise, axis, initial_state)
    return noise


def sample_stratified_normal(members: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return (`members`, `size`) standard normal draws by antithetic Latin hypercube sampling.

    For an even `members`, each column has one draw in each of `members` equiprobable strata.
    """
    pair_count = (members + 1) // 2
    shape = (pair_count, size)
    strata = rng.permuted(np.tile(np.arange(pair_count)[:, None], size), axis=0)
    magnitudes = ndtri((pair_count + strata + rng.random(shape)) / (2 * pair_count))
    signs = rng.choice([-1, 1], shape)
    return _append_antithetic(magnitudes * signs, members, axis=0)


def sample_antithetic_normal(
    steps: int, members: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return (`steps`, `members`, `size`) standard normal draws as antithetic variates.

    The second half of the members negates the first, so an even ensemble has a mean of zero.
    """
    pair_count = (members + 1) // 2
    return _append_antithetic(rng.standard_normal((steps, pair_count, size)), members, axis=1)


def _append_antithetic(draws: np.ndarray, members: int, axis: int) -> np.ndarray:
    """Append −`draws` to `draws` along `axis`, and keep the first `members` entries."""
    pairs = np.concatenate([draws, -draws], axis=axis)
    return np.split(pairs, [members], axis=axis)[0]
