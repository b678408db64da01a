"""A simulated stand-in for the DSMTS data set: 7 commands drive 10 filtered responses at 1 Hz.

Each response is a linear filter of a polynomial in the preceding channels, identified from rows of
the same author's CATS data set. The commands are stochastic processes whose parameters are partly
heuristic. This is not the real data set, and results computed from it must say so.
"""

import numbers
from collections.abc import Callable
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.signal import cont2discrete, lfilter, lfiltic

MAX_ROW_COUNT = 20_000_000
# Simulated and discarded, so that the transient from the zero initial state has decayed.
BURN_IN_ROW_COUNT = 10_000
START_TIMESTAMP = "2023-01-01"

# `aimp`: Bernoulli impulses. All probabilities are per row.
IMPULSE_PROBABILITY = 0.01
# `amud`: a hidden `level`, rounded and clipped. At random rows the level takes one AR(1) step.
LEVEL_CHANGE_PROBABILITY = 1e-3
LEVEL_MEAN, LEVEL_STD, LEVEL_AUTOCORRELATION = -2.86, 9.83, 0.85
LEVEL_INNOVATION_STD = LEVEL_STD * (1 - LEVEL_AUTOCORRELATION**2) ** 0.5
LEVEL_RANGE = (-37, 30)
# `arnd`: a clipped Gaussian random walk.
WALK_INITIAL_VALUE, WALK_STEP_STD, WALK_RANGE = 20.0, 0.1, (10.0, 50.0)
# `asin1` and `asin2`: sinusoids, in radians per row.
SINE_FREQUENCIES = (2e-5, 2e-4)
# `adbr`: a random telegraph signal.
TOGGLE_PROBABILITY = 0.005
# `adfl`: a binary semi-Markov process whose sojourn times are drawn uniformly from these.
ON_SOJOURNS, OFF_SOJOURNS = (10, 50, 100), (20, 30, 40, 50)

MAX_FILTER_ORDER = 2


class LinearFilter(NamedTuple):
    """Transfer-function coefficients in powers of z⁻¹, as `scipy.signal.lfilter` takes them."""

    numerator: ArrayLike
    denominator: ArrayLike


class ResponseModel(NamedTuple):
    """A response channel: `linear_filter` applied to `compute_input(channels)`.

    `channels` has the preceding channels as attributes, each of shape (..., time).
    """

    linear_filter: LinearFilter
    compute_input: Callable[[Any], Any]


def build_leaky_integrator(pole: float) -> LinearFilter:
    """Return the filter x[n] = `pole` · x[n − 1] + u[n]."""
    return LinearFilter([1], [1, -pole])


def build_first_order_filter(time_constant: float) -> LinearFilter:
    """Discretize τx′ + x = u, with τ = `time_constant` in seconds.

    The input u[n] is held over the second that ends at row n (zero-order hold).
    """
    pole = np.exp(-1 / time_constant)
    return LinearFilter([1 - pole], [1, -pole])


def build_second_order_filter(frequency: float, damping_ratio: float) -> LinearFilter:
    """Discretize x″ + 2ζωx′ + ω²x = ω²u, with ω = `frequency` in rad/s and ζ = `damping_ratio`.

    The input u[n] is held over the second that ends at row n (zero-order hold).
    """
    system = [frequency**2], [1, 2 * damping_ratio * frequency, frequency**2]
    (numerator,), denominator, _ = cont2discrete(system, dt=1, method="zoh")
    return LinearFilter(numerator[1:], denominator)  # removes scipy's delay of one row


# In evaluation order: an input uses only commands and earlier responses.
RESPONSE_MODELS = {
    "bed1": ResponseModel(build_leaky_integrator(0.99), lambda c: c.aimp),
    "bed2": ResponseModel(build_leaky_integrator(0.95), lambda c: c.aimp),
    "bfo1": ResponseModel(build_first_order_filter(50), lambda c: c.arnd * c.adbr),
    "bfo2": ResponseModel(
        build_first_order_filter(410), lambda c: 41 * (c.adbr + c.adfl) + 10 * c.asin1
    ),
    "bso1": ResponseModel(build_second_order_filter(0.04, 0.5), lambda c: c.amud + c.asin2),
    "bso2": ResponseModel(build_second_order_filter(0.1, 0.2), lambda c: c.adfl),
    "bso3": ResponseModel(build_second_order_filter(0.014, 6.7), lambda c: c.adbr * c.adfl),
    "ced1": ResponseModel(build_leaky_integrator(0.997), lambda c: c.bed1 + c.bed2**3),
    "cfo1": ResponseModel(build_first_order_filter(37), lambda c: c.bso1 - c.bfo1 + 10 * c.bso3),
    "cso1": ResponseModel(build_second_order_filter(0.05, 0.5), lambda c: c.amud + c.bfo2 + c.bso2),
}


def simulate_dsmts(rows: int = 500_000, *, seed: int = 0) -> pd.DataFrame:
    """Simulate the DSMTS stand-in.

    Args:
        rows: Number of rows, one per second.
        seed: Seed of the commands. For one seed, a shorter run is a prefix of a longer one.

    Returns:
        The 7 commands and 10 responses, shape (rows, 17), indexed by `timestamp`.

    Raises:
        ValueError: `rows` is not an integer from 1 to MAX_ROW_COUNT.
    """
    if not isinstance(rows, numbers.Integral) or not 1 <= rows <= MAX_ROW_COUNT:
        raise ValueError(f"`rows` must be an integer from 1 to {MAX_ROW_COUNT:,}; got {rows!r}.")
    table = simulate_full_state(rows, seed).drop(columns="level")
    index = pd.date_range(START_TIMESTAMP, periods=rows, freq="s", name="timestamp")
    return table.set_index(index)


def simulate_full_state(row_count: int, seed: int) -> pd.DataFrame:
    """Simulate the channels of `simulate_dsmts(row_count, seed=seed)` and the hidden `level`.

    The result has shape (row_count, 18) and is indexed by row number.
    """
    table = _simulate_commands(np.arange(-BURN_IN_ROW_COUNT, row_count), seed)
    for name, (linear_filter, compute_input) in RESPONSE_MODELS.items():
        table[name] = lfilter(*linear_filter, compute_input(table))
    return table.iloc[BURN_IN_ROW_COUNT:].reset_index(drop=True)


def sample_continuations(
    history: pd.DataFrame, step_count: int, member_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample the exact conditional distribution of the rows that follow `history`.

    The samples use the true equations and the hidden state, so their expected score under a proper
    scoring rule is the best that any forecast can attain.

    Args:
        history: Consecutive rows of `simulate_full_state`, with its index. They must include the
            row before the last switch of `adfl`, which 101 rows always do.
        step_count: Number of future rows.
        member_count: Number of samples.
        rng: Source of the future commands.

    Returns:
        Samples of the 17 channels, shape (step_count, 17, member_count).
    """
    future = _sample_future_commands(history, step_count, member_count, rng)
    # `lfiltic` takes past values with the most recent first.
    recent = SimpleNamespace(
        **{name: column.to_numpy()[::-1][:MAX_FILTER_ORDER] for name, column in history.items()}
    )
    for name, (linear_filter, compute_input) in RESPONSE_MODELS.items():
        filter_state = lfiltic(*linear_filter, getattr(recent, name), compute_input(recent))
        member_states = np.tile(filter_state, (member_count, 1))
        channels = SimpleNamespace(**future)
        future[name], _ = lfilter(*linear_filter, compute_input(channels), zi=member_states)
    return np.array(list(future.values()), float).transpose(2, 0, 1)


def _sample_future_commands(
    history: pd.DataFrame, step_count: int, member_count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Sample each command, shape (member, step). See `sample_continuations` for the arguments."""
    last_row, shape = history.iloc[-1], (member_count, step_count)
    level = np.full(member_count, last_row.level)
    walk = np.full(member_count, last_row.arnd)
    switch_state = np.full(member_count, last_row.adfl)

    # The current sojourn of `adfl` is conditioned on the rows that it has already lasted.
    elapsed_rows = np.argmax(history.adfl.to_numpy()[::-1] != last_row.adfl)
    sojourns = np.array(ON_SOJOURNS if last_row.adfl else OFF_SOJOURNS)
    remaining_rows = rng.choice(sojourns[sojourns >= elapsed_rows], member_count) - elapsed_rows

    levels, walks, switch_states = np.empty((3, *shape))
    for step in range(step_count):
        is_changing = rng.random(member_count) < LEVEL_CHANGE_PROBABILITY
        level[is_changing] = (
            LEVEL_MEAN
            + LEVEL_AUTOCORRELATION * (level[is_changing] - LEVEL_MEAN)
            + rng.normal(0, LEVEL_INNOVATION_STD, is_changing.sum())
        )
        walk = np.clip(walk + rng.normal(0, WALK_STEP_STD, member_count), *WALK_RANGE)

        is_switching = remaining_rows == 0
        switch_state[is_switching] = 1 - switch_state[is_switching]
        on_sojourns = rng.choice(ON_SOJOURNS, is_switching.sum())
        off_sojourns = rng.choice(OFF_SOJOURNS, is_switching.sum())
        remaining_rows[is_switching] = np.where(
            switch_state[is_switching], on_sojourns, off_sojourns
        )
        remaining_rows -= 1
        levels[:, step], walks[:, step], switch_states[:, step] = level, walk, switch_state

    toggle_count = last_row.adbr + np.cumsum(rng.random(shape) < TOGGLE_PROBABILITY, axis=1)
    return _compute_commands(
        time=np.broadcast_to(history.index[-1] + np.arange(1, step_count + 1), shape),
        impulse_draws=rng.random(shape),
        level=levels,
        walk=walks,
        toggle_count=toggle_count,
        switch_state=switch_states,
    )


def _simulate_commands(time: np.ndarray, seed: int) -> pd.DataFrame:
    """Return the 7 commands and `level` at the consecutive row numbers `time`, shape (row,).

    Each process has its own stream spawned from `seed`, so no value depends on the run's length.
    """
    streams = np.random.default_rng(seed).spawn(6)
    impulse_rng, change_rng, level_rng, walk_rng, toggle_rng, sojourn_rng = streams
    row_count = len(time)

    level_index = np.cumsum(change_rng.random(row_count) < LEVEL_CHANGE_PROBABILITY)
    innovations = level_rng.normal(0, LEVEL_INNOVATION_STD, level_index[-1] + 1)
    levels = lfilter(*build_leaky_integrator(LEVEL_AUTOCORRELATION), innovations) + LEVEL_MEAN
    level = levels[level_index]

    commands = _compute_commands(
        time=time,
        impulse_draws=impulse_rng.random(row_count),
        level=level,
        walk=_simulate_clipped_walk(row_count, walk_rng),
        toggle_count=np.cumsum(toggle_rng.random(row_count) < TOGGLE_PROBABILITY),
        switch_state=_simulate_switch(row_count, sojourn_rng),
    )
    return pd.DataFrame(commands | {"level": level}, dtype=float)


def _simulate_clipped_walk(row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return x[n] = clip(x[n − 1] + N(0, WALK_STEP_STD²), WALK_RANGE), shape (row_count,)."""
    lower, upper = WALK_RANGE

    def add_increment(value: float, increment: float) -> float:
        value += increment
        if value < lower:
            return lower
        return upper if value > upper else value

    increments = rng.normal(0, WALK_STEP_STD, row_count - 1).tolist()
    return np.fromiter(accumulate(increments, add_increment, initial=WALK_INITIAL_VALUE), float)


def _simulate_switch(row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return alternating sojourns at 1 and at 0, starting at 1, shape (row_count,)."""
    max_cycle_count = row_count // (min(ON_SOJOURNS) + min(OFF_SOJOURNS)) + 1
    # A draw from a common multiple of the two lengths is uniform modulo each of them.
    draws = rng.integers(len(ON_SOJOURNS) * len(OFF_SOJOURNS), size=(max_cycle_count, 2))
    on_sojourns = np.take(ON_SOJOURNS, draws[:, 0] % len(ON_SOJOURNS))
    off_sojourns = np.take(OFF_SOJOURNS, draws[:, 1] % len(OFF_SOJOURNS))
    sojourns = np.c_[on_sojourns, off_sojourns].ravel()
    return np.repeat(np.tile([1, 0], max_cycle_count), sojourns)[:row_count]


def _compute_commands(
    *,
    time: np.ndarray,
    impulse_draws: np.ndarray,
    level: np.ndarray,
    walk: np.ndarray,
    toggle_count: np.ndarray,
    switch_state: np.ndarray,
) -> dict[str, np.ndarray]:
    """Map the underlying processes, each of shape (..., time), to the 7 commands.

    Args:
        time: Row numbers.
        impulse_draws: Uniform draws on [0, 1).
        level: The unrounded AR(1) level.
        walk: The clipped random walk.
        toggle_count: Cumulative number of toggles of the telegraph signal.
        switch_state: The semi-Markov process, 0 or 1.
    """
    return {
        "aimp": impulse_draws < IMPULSE_PROBABILITY,
        "amud": level.round().clip(*LEVEL_RANGE),
        "arnd": walk,
        "asin1": np.sin(SINE_FREQUENCIES[0] * time),
        "asin2": np.sin(SINE_FREQUENCIES[1] * time),
        "adbr": toggle_count % 2,
        "adfl": switch_state,
    }
