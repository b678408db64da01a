"""A forecast of fields: an ensemble of states that is decoded on demand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from uqdyn.core.calibration import compute_normal_quantile
from uqdyn.core.pca import compute_principal_axes
from uqdyn.core.subsample import split_into_blocks
from uqdyn.rom.basis import PODBasis
from uqdyn.rom.ensemble_moments import EnsembleMoments
from uqdyn.rom.layout import Layout
from uqdyn.rom.propagator import EnsemblePropagator, iter_ensemble_blocks
from uqdyn.rom.template import OutputTemplate

MEMBER_COUNT = 64
MAX_DECODED_VALUE_COUNT = 2**31  # 8.6 GB
CELLS_PER_BLOCK = 2048
STEP_BLOCKS_PER_BATCH = 16  # whose axes are decoded by one matrix product
INTERVAL_BLOCK_VALUE_COUNT = 2**16
ERROR_AXIS_COUNT = 48
ERROR_AXIS_LEAD_COUNT = 100


class _EnsembleSummary(NamedTuple):
    point_forecast: np.ndarray  # (lead, mode)
    blocks: list[tuple[np.ndarray, EnsembleMoments]]  # indices into the leads, and their moments


@dataclass(frozen=True, eq=False)
class Prediction:
    """The steps after a history, labelled like it. Slice it, as in `p[::10]`, to decode fewer.

    Each result is decoded from the ensemble's summary into a separate array, so modifying one
    affects no other. For a complex variable, `std`, `spread` and the bounds hold the value for the
    real part in their real part, and that for the imaginary part in their imaginary part.
    """

    propagator: EnsemblePropagator
    leads: np.ndarray  # the number of steps after the history, for each result row
    basis: PODBasis
    residual_variance: np.ndarray  # each cell's variance outside the basis
    layout: Layout
    template: OutputTemplate

    def __repr__(self) -> str:
        return f"Prediction({len(self.leads)} steps of {', '.join(self.layout.variables)})"

    def __getitem__(self, steps: slice | list[int]) -> Self:
        return replace(self, leads=np.atleast_1d(self.leads[steps]))

    @cached_property
    def mean(self) -> Any:
        """The point forecast."""
        return self._label_matrix(self._decode_mean())

    @cached_property
    def std(self) -> Any:
        """The calibrated standard deviation of the error, at each cell and time."""
        return self._label_matrix(self._decode_std(), is_deviation=True)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """Return the lower and upper bounds of the central Gaussian interval of this `level`."""
        quantile = compute_normal_quantile(level)
        # The bounds overwrite the mean and the standard deviation, to limit the peak memory.
        lower, upper = self._decode_mean(), self._decode_std()
        for rows in split_into_blocks(len(lower), 1 + INTERVAL_BLOCK_VALUE_COUNT // lower.shape[1]):
            half_width = quantile * upper[rows]
            upper[rows] = lower[rows] + half_width
            lower[rows] -= half_width
        return self._label_matrix(lower), self._label_matrix(upper)

    def sample(self, count: int, *, seed: int = 0) -> Iterator[Any]:
        """Yield `count` whole trajectories from the distribution that `std` describes."""
        self.check_size()
        white_noise_std = np.sqrt(self.white_noise_variance, dtype=np.float32)
        for rng in np.random.default_rng(seed).spawn(count):
            states = np.empty((len(self.leads), self.basis.size), np.float32)
            for rows, members in iter_ensemble_blocks(self.propagator, self.leads, 1, rng):
                states[rows] = members[:, 0]
            fields = self.basis.expand(states)
            for field in fields:
                field += white_noise_std * rng.standard_normal(len(field), np.float32)
            yield self._label_matrix(fields)

    @property
    def spread(self) -> Any:
        """The model's standard deviation before calibration."""
        uncalibrated = replace(
            self.propagator, process_noise_scale=1.0, parameter_uncertainty_scale=1.0
        )
        return replace(self, propagator=uncalibrated).std

    @cached_property
    def std_in_time(self) -> np.ndarray:
        """The (lead,) root mean square of `std` over all cells, computed in blocks."""
        variance_sums = np.zeros(len(self.leads))
        for rows, _, std in self._iter_std_blocks():
            variance_sums[rows] += np.nansum(np.square(std, dtype=float), axis=1)
        return np.sqrt(variance_sums / np.isfinite(self.basis.mean).sum())

    @cached_property
    def white_noise_variance(self) -> np.ndarray:
        """The (cell,) variance that the ensemble omits. It is NaN in masked cells."""
        in_basis = self.basis.compute_cell_variance(self.propagator.white_noise_std)
        return self.residual_variance + in_basis + 0 * self.basis.mean

    def compute_error_axes(self) -> np.ndarray:
        """Return (axis, mode) rows A such that AᵀA approximates the time-averaged covariance."""
        leads = np.random.default_rng(0).permutation(self.leads)[:ERROR_AXIS_LEAD_COUNT]
        blocks = iter_ensemble_blocks(
            self.propagator, leads, MEMBER_COUNT, np.random.default_rng(0)
        )
        deviations = np.concatenate(
            [members - members.mean(axis=1, keepdims=True) for _, members in blocks]
        )
        axes, _ = compute_principal_axes(deviations.reshape(-1, self.basis.size), ERROR_AXIS_COUNT)
        return axes

    def check_size(self) -> None:
        """Raise ValueError if a decoded result would exceed MAX_DECODED_VALUE_COUNT values."""
        value_count = len(self.leads) * len(self.basis.mean)
        if value_count > MAX_DECODED_VALUE_COUNT:
            raise ValueError(
                f"The forecast has {value_count:,} values, and the limit is "
                f"{MAX_DECODED_VALUE_COUNT:,}. Reduce `steps`, or slice the prediction."
            )

    def _decode_mean(self) -> np.ndarray:
        self.check_size()
        return self.basis.expand(self._summary.point_forecast)

    def _decode_std(self) -> np.ndarray:
        return self._assemble_blocks(self._iter_std_blocks())

    @cached_property
    def _summary(self) -> _EnsembleSummary:
        point_forecast = np.empty((len(self.leads), self.basis.size), np.float32)
        blocks = []
        rng = np.random.default_rng(0)
        for rows, members in iter_ensemble_blocks(self.propagator, self.leads, MEMBER_COUNT, rng):
            point_forecast[rows] = self.propagator.compute_point_forecast(members, self.leads[rows])
            members -= point_forecast[rows, None]
            blocks.append((rows, EnsembleMoments.from_deviations(members)))
        return _EnsembleSummary(point_forecast, blocks)

    def _iter_std_blocks(self) -> Iterator[tuple[np.ndarray, slice, np.ndarray]]:
        """Yield the rows, the cells and the values of each block of the (lead, cell) `std`."""
        for batch_slice in split_into_blocks(len(self._summary.blocks), STEP_BLOCKS_PER_BATCH):
            batch = self._summary.blocks[batch_slice]
            axes = np.concatenate([moments.axes for _, moments in batch])
            for cells in split_into_blocks(len(self.basis.mean), CELLS_PER_BLOCK):
                axis_fields = np.split(self.basis.decode_fluctuations(axes, cells), len(batch))
                for (rows, moments), fields in zip(batch, axis_fields, strict=True):
                    yield rows, cells, moments.compute_std(fields, self.white_noise_variance[cells])

    def _assemble_blocks(self, blocks: Iterator[tuple[Any, slice, np.ndarray]]) -> np.ndarray:
        """Assemble the (lead, cell) matrix from the rows, cells and values of its `blocks`."""
        self.check_size()
        matrix = np.empty((len(self.leads), len(self.basis.mean)), np.float32)
        for rows, cells, values in blocks:
            matrix[rows, cells] = values
        return matrix

    def _label_matrix(self, matrix: np.ndarray, *, is_deviation: bool = False) -> Any:
        """Convert a (lead, cell) `matrix` to the history's type. See `Layout.unflatten`."""
        return self.template.label_fields(
            self.layout.unflatten(matrix, is_deviation=is_deviation), self.leads
        )
