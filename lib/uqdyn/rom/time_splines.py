"""A spline basis for functions of an oscillation's age: the steps since its transient began."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import BSpline

from uqdyn.core.serialization import declare_stored_keys
from uqdyn.rom.demodulation import Envelope

SPLINE_DEGREE = 2
MIN_SPLINE_COUNT = 3
MAX_SPLINE_COUNT = 24
MIN_STEPS_PER_SPLINE = 20
MAX_SPLINES_PER_PERIOD = 3
STATIONARY_AGE_FRACTION = 0.8  # of the largest training age; the splines are constant after it

# Heuristics of knot placement.
AGE_GRID_SIZE = 2000
EARLY_PERIOD_COUNT = 1.5  # the spacing of the knots grows geometrically after this age
AMPLITUDE_VARIATION_WEIGHT = 0.3

# Heuristic thresholds on a run's amplitude relative to its maximum.
SUSTAINED_AMPLITUDE = 0.8  # a final amplitude above this: the oscillation doesn't decay
SMALL_AMPLITUDE = 0.3  # an initial amplitude below this: the run includes the transient
LARGE_AMPLITUDE = 0.6  # an initial amplitude above this: the run starts late
SATURATED_AMPLITUDE = 0.95  # an initial amplitude above this: the run starts on the limit cycle


@declare_stored_keys(knots="knots")
@dataclass(frozen=True, eq=False)
class TimeSplineBasis:
    """Clamped quadratic B-splines of the age that sum to 1 and are constant outside the `knots`.

    The last two B-splines are merged into one, so that every slope is 0 at the last knot.
    """

    knots: np.ndarray  # the first and the last are repeated SPLINE_DEGREE + 1 times

    @classmethod
    def from_envelopes(
        cls, envelopes: list[Envelope], start_ages: np.ndarray, max_age: float
    ) -> "TimeSplineBasis":
        """Place knots densely in the first cycles and wherever an amplitude changes.

        Args:
            envelopes: The envelope of each run.
            start_ages: The (run,) age of each run's first state.
            max_age: The largest age at which a run ends.
        """
        period = 2 * np.pi / np.median([envelope.frequency for envelope in envelopes])
        ages = np.linspace(0, STATIONARY_AGE_FRACTION * max_age, AGE_GRID_SIZE)
        log_ages = np.log1p(ages / (EARLY_PERIOD_COUNT * period))
        cycle_ages = np.arange(0, ages[-1] + period, period)
        variation = np.zeros(len(ages))
        for envelope, start_age in zip(envelopes, start_ages, strict=True):
            amplitude = np.interp(cycle_ages, start_age + envelope.times, envelope.amplitude)
            total_variation = np.cumsum(np.abs(np.diff(amplitude, prepend=amplitude[0])))
            variation += np.interp(ages, cycle_ages, total_variation) / envelope.amplitude.max()
        variation = AMPLITUDE_VARIATION_WEIGHT * variation / max(variation[-1], len(envelopes))
        cumulative_density = log_ages / log_ages[-1] + variation

        resolvable_count = min(
            max_age / MIN_STEPS_PER_SPLINE, MAX_SPLINES_PER_PERIOD * max_age / period
        )
        spline_count = int(np.clip(resolvable_count, MIN_SPLINE_COUNT, MAX_SPLINE_COUNT))
        levels = np.linspace(0, cumulative_density[-1], spline_count)
        interior_knots = np.interp(levels, cumulative_density, ages)[1:-1]
        multiplicity = SPLINE_DEGREE + 1
        return cls(np.r_[[-1.0] * multiplicity, interior_knots, [ages[-1]] * multiplicity])

    @property
    def size(self) -> int:
        """The number of splines."""
        return len(self.distinct_knots)

    @property
    def distinct_knots(self) -> np.ndarray:
        """The knots without the repetitions at both ends."""
        return self.knots[SPLINE_DEGREE:-SPLINE_DEGREE]

    @property
    def stationary_age(self) -> float:
        """The age after which the splines are constant."""
        return float(self.knots[-1])

    def compute_values(self, ages: np.ndarray) -> np.ndarray:
        """Return the (..., spline) values at `ages`."""
        return self._splines(np.clip(ages, self.knots[0], self.stationary_age))

    def compute_integrals(self, ages: np.ndarray) -> np.ndarray:
        """Return the (..., spline) integrals from the first knot to `ages`."""
        clipped = np.clip(ages, self.knots[0], self.stationary_age)
        return self._antiderivatives(clipped) + (ages - clipped)[..., None] * self._splines(clipped)

    @cached_property
    def _splines(self) -> BSpline:
        identity = np.eye(self.size)
        return BSpline(self.knots, np.vstack([identity, identity[-1]]), SPLINE_DEGREE)

    @cached_property
    def _antiderivatives(self) -> BSpline:
        return self._splines.antiderivative()


def estimate_start_ages(envelopes: list[Envelope], points: np.ndarray) -> np.ndarray:
    """Return the (run,) age of each run's first state, given its scaled parameters in `points`.

    Heuristic: the age is 0, unless a run starts at a large amplitude while others include the
    transient. It is then the time at which the nearest of those reaches that relative amplitude,
    and at least half of that run's length if the amplitude is saturated.
    """
    amplitudes = [envelope.amplitude / envelope.amplitude.max() for envelope in envelopes]
    initial = np.array([amplitude[0] for amplitude in amplitudes])
    is_sustained = np.array([amplitude[-1] > SUSTAINED_AMPLITUDE for amplitude in amplitudes])
    transient_runs = np.flatnonzero(is_sustained & (initial < SMALL_AMPLITUDE))
    start_ages = np.zeros(len(envelopes))
    if not len(transient_runs):
        return start_ages
    for index in np.flatnonzero(is_sustained & (initial > LARGE_AMPLITUDE)):
        distances = np.linalg.norm(points[transient_runs] - points[index], axis=1)
        reference = amplitudes[transient_runs[distances.argmin()]]
        start_ages[index] = np.argmax(reference >= initial[index])
        if initial[index] >= SATURATED_AMPLITUDE:
            start_ages[index] = max(start_ages[index], len(reference) // 2)
    return start_ages
