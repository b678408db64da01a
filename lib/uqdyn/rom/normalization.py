"""The affine map that lets single precision represent a variable's fluctuations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uqdyn.core.subsample import generate_low_discrepancy_sequence
from uqdyn.rom.run import Dimensions, Run

# A variable is normalised if its offset exceeds this multiple of its RMS deviation from the offset,
# or if that deviation lies outside DEVIATION_RANGE.
MAX_OFFSET_RATIO = 300
DEVIATION_RANGE = (1e-6, 1e6)
SAMPLED_SNAPSHOT_COUNT = 8  # per run

# Heuristic: round-off is below eps ** ROUND_OFF_EXPONENT of the largest variable's magnitude, and
# its autocorrelation in time is below MAX_ROUND_OFF_CORRELATION at lags 1 and 2. At least one of
# those is 0.5 or more for a sinusoid of any frequency.
ROUND_OFF_EXPONENT = 0.75
MAX_ROUND_OFF_CORRELATION = 0.4
CORRELATION_SNAPSHOT_COUNT = 64
CORRELATION_CELL_COUNT = 1024


@dataclass(frozen=True, eq=False)
class Normalization:
    """normalised = (values - offset) / scale, in double precision.

    `offset` is a scalar or has one entry per cell. The real and imaginary parts of a complex
    variable share `scale`, so a part that is only round-off stays negligible.
    """

    offset: np.ndarray
    scale: float


@dataclass(frozen=True, eq=False)
class _Statistics:
    cell_mean: np.ndarray  # (cell,), finite
    fluctuation: float  # the RMS deviation from `cell_mean`

    @property
    def magnitude(self) -> float:
        return max(float(np.abs(self.cell_mean).max()), self.fluctuation)


def fit_normalizations(
    runs: Sequence[Run], variables: dict[str, Dimensions]
) -> tuple[dict[str, Normalization], set[str]]:
    """Return the normalisations of the `variables` that need one, and the round-off variables.

    A variable whose dtype is wider than single precision is centred cell by cell. One that single
    precision represents exactly loses nothing in conversion, so a scalar offset suffices. A
    variable whose fluctuation is only round-off is scaled to stay negligible.
    """
    statistics = {name: _compute_statistics(runs, name, dims) for name, dims in variables.items()}
    magnitude = max(entry.magnitude for entry in statistics.values())
    round_off_names = {
        name
        for name, dims in variables.items()
        if 0 < statistics[name].fluctuation < _get_round_off_fraction(runs[0], name) * magnitude
        and _is_uncorrelated_in_time(runs[0], name, dims)
    }
    if round_off_names == variables.keys():
        round_off_names = set()

    normalizations = {}
    for name, dims in variables.items():
        offset, deviation = statistics[name].cell_mean, statistics[name].fluctuation
        if name in round_off_names:
            normalizations[name] = Normalization(offset, _round_to_power_of_ten(magnitude))
            continue
        if all(np.can_cast(run.get_dtype(name), np.complex64) for run in runs):
            offset, deviation = _compute_scalar_statistics(runs[0], name, dims)
        is_in_range = DEVIATION_RANGE[0] < deviation < DEVIATION_RANGE[1]
        if np.abs(offset).max() > MAX_OFFSET_RATIO * deviation or (deviation and not is_in_range):
            normalizations[name] = Normalization(offset, _round_to_power_of_ten(deviation or 1.0))
    return normalizations, round_off_names


def _compute_statistics(runs: Sequence[Run], name: str, dims: Dimensions) -> _Statistics:
    """Welford's algorithm over a few snapshots of each run, at times that can't alias a cycle."""
    dtype = np.result_type(float, *(run.get_dtype(name) for run in runs))
    mean, squares, count = np.zeros(1, dtype), np.zeros(1), 0
    fractions = generate_low_discrepancy_sequence(SAMPLED_SNAPSHOT_COUNT)
    for run in runs:
        for index in np.unique((fractions * run.length).astype(int)):
            values = run.read_variable(name, list(dims), slice(index, index + 1))
            difference = values.ravel().astype(dtype) - mean
            count += 1
            mean = mean + difference / count
            squares = squares + np.abs(difference) ** 2 * (count - 1) / count
    is_valid = ~np.isnan(mean)
    if not is_valid.any():
        return _Statistics(np.zeros_like(mean), 0.0)
    # A finite offset in masked cells leaves the mask to the checks on the snapshots themselves.
    mean[~is_valid] = mean[is_valid].mean()
    return _Statistics(mean, float(np.sqrt(squares[is_valid].mean() / count)))


def _compute_scalar_statistics(run: Run, name: str, dims: Dimensions) -> tuple[np.ndarray, float]:
    """Return the mean and standard deviation over all cells of up to four snapshots."""
    values = run.read_variable(name, list(dims), slice(None, None, 1 + run.length // 4))
    values = values[np.isfinite(values)]
    if not len(values):
        return np.zeros(()), 1.0
    values = values.astype(np.result_type(float, values))
    return np.asarray(values.mean()), float(values.std()) or 1.0


def _get_round_off_fraction(run: Run, name: str) -> float:
    dtype = run.get_dtype(name)
    return float(np.finfo(dtype).eps) ** ROUND_OFF_EXPONENT if dtype.kind in "fc" else 0.0


def _is_uncorrelated_in_time(run: Run, name: str, dims: Dimensions) -> bool:
    rows = []
    for index in range(min(run.length, CORRELATION_SNAPSHOT_COUNT)):
        snapshot = run.read_variable(name, list(dims), slice(index, index + 1)).ravel()
        stride = 1 + len(snapshot) // CORRELATION_CELL_COUNT
        rows.append(snapshot[::stride].astype(np.result_type(float, snapshot)))
    deviations = np.nan_to_num(np.array(rows) - rows[0])
    deviations -= deviations.mean(axis=0)
    limit = MAX_ROUND_OFF_CORRELATION * np.vdot(deviations, deviations).real
    return all(abs(np.vdot(deviations[lag:], deviations[:-lag])) < limit for lag in (1, 2))


def _round_to_power_of_ten(value: float) -> float:
    return float(10 ** np.round(np.log10(value)))
