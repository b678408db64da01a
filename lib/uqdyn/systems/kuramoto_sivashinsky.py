"""The Kuramoto–Sivashinsky equation u_t + u u_x + u_xx + ν u_xxxx = 0 on a periodic domain."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from uqdyn.core.progress import track_progress
from uqdyn.systems.snapshots import count_snapshots

PERIOD = 22.0
POINT_COUNT = 255
SPIN_UP_DURATION = 20.0
MAX_VALUE_COUNT = 500_000_000  # 4 GB
# Heuristic resolution limit, in grid points per length √ν.
MIN_POINT_DENSITY = 1.5
# Speeds scale as 1/√ν and lengths as √ν, so below REFERENCE_VISCOSITY the step scales as ν.
MAX_TIME_STEP = 0.05
REFERENCE_VISCOSITY = 0.5
STEP_COUNT_TOLERANCE = 1e-9  # keeps round-off from adding a step
CONTOUR_POINT_COUNT = 32

LYAPUNOV_RENORMALIZATION_INTERVAL = 10.0
LYAPUNOV_SEPARATION = 1e-7
LYAPUNOV_TRANSIENT_DIVISOR = 10  # the first tenth of the intervals is discarded


def simulate_kuramoto_sivashinsky(
    *,
    viscosity: float = 1.0,
    period: float = PERIOD,
    points: int = POINT_COUNT,
    duration: float = 758.0,
    snapshot_interval: float = 0.25,
    start: np.ndarray | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Solve u_t + u u_x + u_xx + ν u_xxxx = 0 by a Fourier pseudospectral method and ETDRK4.

    Args:
        viscosity: ν.
        period: Length of the periodic domain.
        points: Number of grid points. Ignored if `start` is given.
        duration: Upper limit on the time of the last snapshot. The first is at time 0.
        snapshot_interval: Time between snapshots.
        start: Initial condition, shape (x,). By default, white noise advanced by 20 time units.
        seed: Seed of that noise.

    Returns:
        `u` on (time, x), with `viscosity` as a scalar coordinate.

    Raises:
        ValueError: An argument is out of range, there are fewer than 1.5 · period / √ν points, or
            the output would exceed MAX_VALUE_COUNT values.
        FloatingPointError: The solution became non-finite.
    """
    positive = {"viscosity": viscosity, "period": period, "snapshot_interval": snapshot_interval}
    for name, value in positive.items():
        if not 0 < value < math.inf:
            raise ValueError(f"`{name}` must be positive and finite; got {value}.")
    if not duration >= 0:
        raise ValueError(f"`duration` must be non-negative; got {duration}.")
    point_count = points if start is None else len(start)
    min_point_count = math.ceil(MIN_POINT_DENSITY * period / math.sqrt(viscosity))
    if point_count < min_point_count:
        argument = "`points`" if start is None else "The length of `start`"
        raise ValueError(
            f"{argument} must be at least {min_point_count} for period={period} and "
            f"viscosity={viscosity}; got {point_count}."
        )
    value_count = point_count * duration / snapshot_interval
    if value_count > MAX_VALUE_COUNT:
        raise ValueError(
            f"duration={duration} and snapshot_interval={snapshot_interval} give "
            f"{value_count:,.0f} values on {point_count} points; the limit is {MAX_VALUE_COUNT:,}. "
            "Decrease `duration` or increase `snapshot_interval`."
        )

    equation = KuramotoSivashinskySolver(viscosity, period, point_count)
    if start is None:
        start = equation.sample_initial_conditions(1, seed)[0]
    fields = equation.integrate(
        start, count_snapshots(duration, snapshot_interval), snapshot_interval
    )
    return equation.to_dataset(fields, snapshot_interval)


@dataclass(frozen=True)
class KuramotoSivashinskySolver:
    """The discretized equation. Fields have shape (..., x), so a batch advances together.

    Attributes:
        viscosity: ν.
        period: Length of the periodic domain.
        point_count: Number of grid points.
    """

    viscosity: float
    period: float = PERIOD
    point_count: int = POINT_COUNT

    def sample_initial_conditions(self, count: int, seed: int) -> np.ndarray:
        """Return `count` initial conditions, shape (count, x).

        Each is zero-mean white noise, drawn from `seed` and advanced by SPIN_UP_DURATION.
        """
        noise = np.random.default_rng(seed).standard_normal((count, self.point_count))
        advance_fields = _build_etdrk4_stepper(self, SPIN_UP_DURATION)
        return advance_fields(noise - noise.mean(axis=1, keepdims=True))

    def integrate(self, start: np.ndarray, snapshot_count: int, interval: float) -> np.ndarray:
        """Return `snapshot_count` snapshots `interval` apart, shape (..., time, x).

        The first is `start`, shape (..., x). Raises FloatingPointError on a non-finite solution.
        """
        advance_fields = _build_etdrk4_stepper(self, interval)
        fields = [np.asarray(start, dtype=float)]
        for _ in track_progress(range(snapshot_count - 1), f"KS at viscosity {self.viscosity:g}"):
            fields.append(advance_fields(fields[-1]))
        return np.stack(fields, axis=-2)

    def to_dataset(self, fields: np.ndarray, interval: float) -> xr.Dataset:
        """Return `fields`, shape (time, x) and `interval` apart, as the variable `u` of a run."""
        coordinates = {
            "time": np.arange(len(fields)) * float(interval),
            "x": np.linspace(0, self.period, self.point_count + 1)[:-1],
            "viscosity": float(self.viscosity),
        }
        return xr.Dataset({"u": (("time", "x"), fields)}, coordinates)

    def estimate_lyapunov_exponents(self, starts: np.ndarray, duration: float) -> np.ndarray:
        """Estimate the largest Lyapunov exponent by the two-trajectory method.

        λ = mean(log(d / d₀)) / τ, where a perturbation of norm d₀ grows to d in each interval τ and
        is then rescaled (Benettin, Galgani and Strelcyn, 1976).

        Args:
            starts: Initial conditions, shape (..., x).
            duration: Length of each trajectory, rounded to a multiple of τ = 10.

        Returns:
            One exponent per initial condition, shape (...).
        """
        advance_fields = _build_etdrk4_stepper(self, LYAPUNOV_RENORMALIZATION_INTERVAL)
        reference = starts
        offset = np.random.default_rng(0).standard_normal(starts.shape)
        log_growth = []
        for _ in range(round(duration / LYAPUNOV_RENORMALIZATION_INTERVAL)):
            offset -= offset.mean(axis=-1, keepdims=True)  # the conserved mean has exponent 0
            offset *= LYAPUNOV_SEPARATION / np.linalg.norm(offset, axis=-1, keepdims=True)
            reference, perturbed = advance_fields(np.array([reference, reference + offset]))
            offset = perturbed - reference
            log_growth.append(np.log(np.linalg.norm(offset, axis=-1) / LYAPUNOV_SEPARATION))
        transient_count = len(log_growth) // LYAPUNOV_TRANSIENT_DIVISOR
        return np.mean(log_growth[transient_count:], axis=0) / LYAPUNOV_RENORMALIZATION_INTERVAL


def _build_etdrk4_stepper(
    equation: KuramotoSivashinskySolver, interval: float
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that advances fields of `equation`, shape (..., x), by `interval`.

    In Fourier space v_t = L v + N(v), with L = k² − ν k⁴ and N(v) = −(ik/2) F[(F⁻¹v)²]. The scheme
    is fourth-order exponential time differencing, ETDRK4 (Cox and Matthews, 2002). The function
    raises FloatingPointError if the result is not finite.
    """
    viscosity, point_count = equation.viscosity, equation.point_count
    max_time_step = MAX_TIME_STEP * min(1, viscosity / REFERENCE_VISCOSITY)
    substep_count = math.ceil(interval / max_time_step - STEP_COUNT_TOLERANCE)
    time_step = interval / substep_count
    wavenumbers = 2 * np.pi * np.fft.rfftfreq(point_count, equation.period / point_count)
    exponent = time_step * (wavenumbers**2 - viscosity * wavenumbers**4)
    full_propagator, half_propagator = np.exp(exponent), np.exp(exponent / 2)

    # The weights cancel catastrophically near z = 0, so each is evaluated as its mean over a unit
    # circle around z (Kassam and Trefethen, 2005). By symmetry, the upper half suffices.
    contour_index = np.arange(CONTOUR_POINT_COUNT)[:, None]
    z = exponent + np.exp(1j * np.pi * (contour_index + 0.5) / CONTOUR_POINT_COUNT)

    def compute_weight(contour_values: np.ndarray) -> np.ndarray:
        return time_step * contour_values.mean(axis=0).real

    stage_weight = compute_weight((np.exp(z / 2) - 1) / z)
    weight_v = compute_weight((np.exp(z) * (4 - 3 * z + z**2) - 4 - z) / z**3)
    weight_ab = compute_weight((np.exp(z) * (z - 2) + 2 + z) / z**3 * 2)
    weight_c = compute_weight((np.exp(z) * (4 - z) - 4 - 3 * z - z**2) / z**3)
    advection_factor = -0.5j * wavenumbers

    def compute_advection(modes: np.ndarray) -> np.ndarray:
        return advection_factor * np.fft.rfft(np.fft.irfft(modes, point_count) ** 2)

    def advance_fields(u: np.ndarray) -> np.ndarray:
        v = np.fft.rfft(u)
        for _ in range(substep_count):
            propagated_v = half_propagator * v
            advection_v = compute_advection(v)
            stage_a = propagated_v + stage_weight * advection_v
            advection_a = compute_advection(stage_a)
            stage_b = propagated_v + stage_weight * advection_a
            advection_b = compute_advection(stage_b)
            stage_c = half_propagator * stage_a + stage_weight * (2 * advection_b - advection_v)
            advection_c = compute_advection(stage_c)
            v = (
                full_propagator * v
                + weight_v * advection_v
                + weight_ab * (advection_a + advection_b)
                + weight_c * advection_c
            )
        if not np.isfinite(v).all():
            raise FloatingPointError(
                f"The solution diverged at viscosity={viscosity}, from a field with max |u| = "
                f"{np.abs(u).max():g}. `start` must be finite and of order 1."
            )
        return np.fft.irfft(v, point_count)

    return advance_fields
