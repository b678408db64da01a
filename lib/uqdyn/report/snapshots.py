"""The steps of the snapshot report (notebook 30): scores, forecast files and plots."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy.stats import qmc

from uqdyn.core.subsample import generate_low_discrepancy_sequence
from uqdyn.core.time_axis import SECONDS_PER_DAY, compute_elapsed
from uqdyn.io.snapshots.netcdf_writer import make_unique_name, write_netcdf
from uqdyn.rom.model import ReducedOrderModel
from uqdyn.rom.prediction import Prediction

INTERVAL_LEVEL = 0.95
MAX_SCORED_VALUE_COUNT = 2**23
MAX_SCORED_LEAD_COUNT = 100
MAX_WRITTEN_VALUE_COUNT = 2**25
CANDIDATE_COUNT = 24
MAX_COMPONENT_COUNT = 3  # an axis this short is plotted as a vector's components, not as space
MAX_PLOTTED_POINT_COUNT = 1000


def limit_step_count(
    model: ReducedOrderModel, step_count: int, max_value_count: int = MAX_WRITTEN_VALUE_COUNT
) -> int:
    """Return `step_count`, reduced to at most `max_value_count` decoded values, and at least 1."""
    return max(1, min(step_count, max_value_count // len(model.basis.mean)))


def score_forecast(model: ReducedOrderModel, run: xr.Dataset, history_length: int) -> pd.DataFrame:
    """Score a forecast of the rest of `run` from its first `history_length` snapshots.

    Returns a table indexed by variable and lead. Its columns are the mean squared error of the
    forecast and of two baselines, and the percentage of values inside the 95 % interval. Where
    times are uneven, the truth is interpolated linearly to the forecast's times.
    """
    # The fractional index into `run` of each forecast step.
    positions = np.arange(history_length, run.sizes["time"], dtype=float)
    if model.layout.uneven:
        times = compute_elapsed(run.indexes["time"])
        future_times = np.arange(times[history_length - 1], times[-1], model.layout.time_step)[1:]
        positions = np.interp(future_times, times, np.arange(len(times)))
    lead_count = min(MAX_SCORED_LEAD_COUNT, len(positions))
    lead_count = limit_step_count(model, lead_count, MAX_SCORED_VALUE_COUNT)
    lead_indices = np.unique(
        (generate_low_discrepancy_sequence(lead_count) * len(positions)).astype(int)
    )
    history = run.isel(time=slice(history_length))
    forecast = model.predict(history, steps=len(positions))[lead_indices.tolist()]
    lower, upper = forecast.interval(INTERVAL_LEVEL)
    indices = positions[lead_indices].astype(int)
    fractions = xr.Variable("time", positions[lead_indices] % 1)
    mean_state = np.concatenate(model.states).mean(axis=0)
    training_mean = model.layout.unflatten(model.basis.expand(mean_state[None]))
    tables = {}
    for name in model.layout.variables:
        field = run[name].variable
        truth = field.isel(time=indices)
        if model.layout.uneven:
            truth = truth + fractions * (field.isel(time=indices + 1) - truth)
        estimates = {
            "forecast": forecast.mean[name].variable,
            "last snapshot": field.isel(time=history_length - 1),
            "training mean": training_mean[name][0],
        }
        columns = {label: abs(truth - estimate) ** 2 for label, estimate in estimates.items()}
        coverage = _compute_coverage(truth, lower[name].variable, upper[name].variable)
        columns["coverage"] = coverage.where(columns["forecast"].notnull())
        space_dims = [dim for dim in truth.dims if dim != "time"]
        means = {label: column.mean(space_dims).values for label, column in columns.items()}
        tables[name] = pd.DataFrame(means, lead_indices + 1)
    return pd.concat(tables, names=["variable", "lead"])


def _compute_coverage(truth: xr.Variable, lower: xr.Variable, upper: xr.Variable) -> xr.Variable:
    """Return 100 inside the bounds and 0 outside, averaged over a complex value's two parts."""
    if lower.dtype.kind != "c":
        return 100.0 * ((lower <= truth) & (truth <= upper))
    real_coverage = _compute_coverage(truth.real, lower.real, upper.real)
    return (real_coverage + _compute_coverage(truth.imag, lower.imag, upper.imag)) / 2


def sample_candidate_parameters(model: ReducedOrderModel) -> pd.DataFrame:
    """Return `CANDIDATE_COUNT` Halton points within the ranges of the training parameters."""
    low, high = np.array([model.scaling.ranges[name] for name in model.scaling.varying_names]).T
    unit_points = qmc.Halton(len(low), scramble=False).random(CANDIDATE_COUNT + 1)[1:]
    return pd.DataFrame(low + unit_points * (high - low), columns=model.scaling.varying_names)


def write_forecast(forecast: Prediction, run: xr.Dataset, path: Path) -> None:
    """Write the mean of `forecast`, which continues `run`, and its 95 % bounds to `path`.

    The bounds are named `<name>_lower` and `<name>_upper`, with a number appended if `run` has that
    name already. Each mean lists its bounds in the attribute `ancillary_variables`.
    """
    dataset = forecast.mean.copy()
    bounds = dict(zip(("lower", "upper"), forecast.interval(INTERVAL_LEVEL), strict=True))
    field_names = [name for name, field in dataset.data_vars.items() if "time" in field.dims]
    for name in field_names:
        bound_names = []
        for side, fields in bounds.items():
            bound = fields[name].variable.copy(deep=False)
            description = bound.attrs.get("long_name", name)
            bound.attrs["long_name"] = (
                f"{side} bound of the {100 * INTERVAL_LEVEL:g} % interval of {description}"
            )
            for attribute in ("standard_name", "ancillary_variables"):
                bound.attrs.pop(attribute, None)
            bound_names.append(
                make_unique_name(f"{name}_{side}", {*dataset.variables, *dataset.dims})
            )
            dataset[bound_names[-1]] = bound
        dataset[name].attrs["ancillary_variables"] = " ".join(bound_names)
    if "time" in dataset.coords:
        dataset.variables["time"].encoding = run["time"].encoding
    write_netcdf(dataset, path)


def plot_field(axes: Axes, field: xr.DataArray, title: str) -> None:
    """Plot a time series, or a field's last step as a curve, a map or a volume's middle slice.

    Of a complex `field`, the real part is plotted.
    """
    if field.dtype.kind == "c":
        field, title = field.real, f"{title} (real part)"
    if field.ndim == 1:
        times, label = field["time"].values, "time"
        if times.dtype.kind == "O":  # Matplotlib has no axis for cftime's calendars
            label = f"days since {times[0]}"
            times = compute_elapsed(times) / SECONDS_PER_DAY
        axes.plot(times, field)
        axes.set(title=title, xlabel=label, ylabel=str(field.name))
        return
    snapshot = field.isel(time=-1, drop=True)
    sizes = snapshot.sizes
    dims = sorted(sizes, key=sizes.__getitem__, reverse=True)
    plotted_dims = dims[:1] + [dim for dim in dims[1:2] if sizes[dim] > MAX_COMPONENT_COUNT]
    selection: dict[Any, int | slice] = {dim: sizes[dim] // 2 for dim in dims}
    for dim in plotted_dims:
        selection[dim] = slice(None, None, 1 + sizes[dim] // MAX_PLOTTED_POINT_COUNT)
    snapshot = snapshot.isel(selection)
    for dim, index in list(snapshot.indexes.items()):
        is_monotonic = index.is_monotonic_increasing or index.is_monotonic_decreasing
        if not is_monotonic or index.dtype.kind not in "fiu":
            snapshot = snapshot.drop_vars([dim])
    if snapshot.ndim == 2:
        snapshot.transpose(*plotted_dims[::-1]).plot.pcolormesh(ax=axes, cmap="mako", center=False)
    else:
        snapshot.plot.line(ax=axes)
    axes.set_title(title)
