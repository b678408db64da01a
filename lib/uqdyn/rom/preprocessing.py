"""From a user's runs to states in a POD basis, reading a bounded number of snapshots at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from uqdyn.core.progress import track_progress
from uqdyn.core.subsample import split_into_blocks
from uqdyn.rom.basis import PODBasis, compute_pod, select_anchor_indices
from uqdyn.rom.layout import Layout
from uqdyn.rom.normalization import fit_normalizations
from uqdyn.rom.parameters import ParameterScaling, ParameterValues, resolve_point, split_parameters
from uqdyn.rom.reduced_data import ReducedData
from uqdyn.rom.run import Run, Snapshots
from uqdyn.rom.streaming_pod import CellMoments, append_streaming_modes, compute_streaming_pod
from uqdyn.rom.weighting import compute_column_weights, convert_user_weights

Runs = Snapshots | Sequence[Snapshots]

MAX_RUN_COUNT = 200
MAX_COLUMN_COUNT = 2**23
MAX_BLOCK_VALUE_COUNT = 2**23  # per read
# The anchors, the snapshots that a basis is computed from, are held in memory up to this size
# (0.5 GB). If that leaves fewer than MIN_ANCHORS_PER_RUN, they are streamed instead.
MAX_ANCHOR_VALUE_COUNT = 2**27
MIN_ANCHORS_PER_RUN = 64
MAX_MODE_VALUE_COUNT = 2**28  # 1 GB
VARIANCE_SNAPSHOT_COUNT = 32
RESIDUAL_SNAPSHOT_COUNT = 16  # per run
MAX_RESIDUAL_VALUE_COUNT = 2**24  # per run
RESIDUAL_SAMPLE_PHASE = 0.618  # the position of each sampled snapshot within its stratum
VARYING_MASK_MESSAGE = "Some cells are NaN only in some snapshots. Fill them, or mask them in all."


def reduce_runs(
    runs: Runs, parameters: Any, *, mode_count: int | None, weights: Any, min_length: int
) -> ReducedData:
    """Validate a user's runs, compute their POD basis and project them onto it.

    Args:
        runs, parameters, weights: As for `fit_rom`.
        mode_count: The maximum number of modes, or None for the identity basis.
        min_length: The minimum number of snapshots per run.

    Raises:
        ValueError: The runs are inconsistent, too short or too large, or hold invalid values.
    """
    converted, run_parameters = _convert_runs(runs, parameters)
    points = [
        resolve_point(run.scalar_coordinates, values)
        for run, values in zip(converted, run_parameters, strict=True)
    ]
    scaling = ParameterScaling.from_points(points)
    layout = Layout.from_runs(converted)
    aligned = _validate_runs(converted, layout, min_length)
    user_weights = convert_user_weights(weights, aligned[0], layout)
    normalizations, round_off_names = fit_normalizations(aligned, layout.variables)
    layout = replace(layout, normalizations=normalizations)
    basis = _fit_basis(aligned, layout, mode_count, user_weights, round_off_names)
    return ReducedData(
        layout=layout,
        scaling=scaling,
        basis=basis,
        points=points,
        states=[project_run(run, layout, basis) for run in aligned],
        residual_variance=_estimate_residual_variance(aligned, layout, basis),
    )


def append_runs(
    data: ReducedData, runs: Runs, parameters: Any, *, modes_per_run: int, min_length: int
) -> ReducedData:
    """Return `data` with further `runs`, each of which adds up to `modes_per_run` modes.

    The existing modes and states don't change. Arguments and errors are those of `reduce_runs`.
    """
    converted, run_parameters = _convert_runs(runs, parameters)
    points = [
        data.scaling.complete_point(run.scalar_coordinates, values)
        for run, values in zip(converted, run_parameters, strict=True)
    ]
    layout = data.layout
    aligned = _validate_runs(converted, layout, min_length)
    basis = _extend_basis(data.basis, aligned, layout, modes_per_run * len(aligned))
    padding = [(0, 0), (0, basis.size - data.basis.size)]
    states = [np.pad(run, padding) for run in data.states]
    states += [project_run(run, layout, basis) for run in aligned]
    variance_sum = len(data.states) * data.residual_variance
    variance_sum = variance_sum + len(aligned) * _estimate_residual_variance(aligned, layout, basis)
    return ReducedData(
        layout=layout,
        scaling=data.scaling.extend_ranges(points),
        basis=basis,
        points=data.points + points,
        states=states,
        residual_variance=variance_sum / len(states),
    )


def project_run(run: Run, layout: Layout, basis: PODBasis) -> np.ndarray:
    """Return the (time, mode) states of an aligned `run`, at the time step of `layout`.

    Raises:
        ValueError: A cell that `basis` doesn't mask is NaN.
    """
    blocks = []
    time_slices = split_into_blocks(run.length, _get_block_length(layout))
    for indices in track_progress(time_slices, "reading snapshots"):
        blocks.append(basis.project(layout.read_matrix(run, indices)))
        _check_finite(blocks[-1])
    return layout.timing.resample_states(np.concatenate(blocks), run.times)


def limit_mode_count(mode_count: int, layout: Layout) -> int:
    """Return `mode_count`, or as many modes as fit in MAX_MODE_VALUE_COUNT if that is fewer."""
    return min(mode_count, MAX_MODE_VALUE_COUNT // layout.column_count)


def _convert_runs(runs: Runs, parameters: Any) -> tuple[list[Run], list[ParameterValues]]:
    """Return each run and its entry of `parameters`. Only a list or tuple holds several runs."""
    if not isinstance(runs, list | tuple):
        return [Run.from_snapshots(runs)], [parameters]  # type: ignore[arg-type]
    run_parameters: list[ParameterValues] = [None] * len(runs)
    if parameters is not None:
        run_parameters = split_parameters(parameters)
    if not runs or len(run_parameters) != len(runs):
        raise ValueError(
            "`runs` must hold at least one run, and `parameters` one entry per run; got "
            f"{len(runs)} runs and {len(run_parameters)} sets of parameters."
        )
    if len(runs) > MAX_RUN_COUNT:
        raise ValueError(f"`runs` holds {len(runs)} runs, and the limit is {MAX_RUN_COUNT}.")
    return [Run.from_snapshots(run) for run in runs], run_parameters


def _validate_runs(runs: Sequence[Run], layout: Layout, min_length: int) -> list[Run]:
    """Return `runs` aligned with `layout`."""
    if layout.column_count > MAX_COLUMN_COUNT:
        raise ValueError(
            f"A snapshot has {layout.column_count:,} real values, and the limit is "
            f"{MAX_COLUMN_COUNT:,}. Crop or coarsen it."
        )
    aligned = [layout.align_run(run) for run in runs]
    for index, run in enumerate(aligned):
        layout.timing.check_times(run.times)
        if run.length < min_length:
            raise ValueError(
                f"A run needs more than {min_length - 1} snapshots, but run {index} has "
                f"{run.length}."
            )
    return aligned


def _fit_basis(
    runs: Sequence[Run],
    layout: Layout,
    mode_count: int | None,
    user_weights: np.ndarray,
    round_off_names: set[str],
) -> PODBasis:
    if mode_count is not None:
        mode_count = limit_mode_count(mode_count, layout)
    anchors = _load_anchors(runs, layout)
    if anchors is None:
        read_blocks = partial(_stream_anchors, runs, layout)
        moments = CellMoments.from_blocks(read_blocks())
        weights = compute_column_weights(user_weights, moments.variance, layout, round_off_names)
        return compute_streaming_pod(read_blocks, moments, mode_count, weights)
    variance = anchors[:: 1 + len(anchors) // VARIANCE_SNAPSHOT_COUNT].var(axis=0, dtype=float)
    weights = compute_column_weights(user_weights, variance, layout, round_off_names)
    return compute_pod(anchors, mode_count, weights)


def _extend_basis(
    basis: PODBasis, runs: Sequence[Run], layout: Layout, mode_count: int
) -> PODBasis:
    mode_count = limit_mode_count(mode_count, layout)
    for run in runs:
        _check_finite(basis.project(layout.read_matrix(run, slice(1))))
    anchors = _load_anchors(runs, layout)
    if anchors is None:
        return append_streaming_modes(basis, partial(_stream_anchors, runs, layout), mode_count)
    return basis.append_modes(anchors, mode_count)


def _load_anchors(runs: Sequence[Run], layout: Layout) -> np.ndarray | None:
    """Return the (anchor, column) matrix, or None if too few anchors fit in memory."""
    capacity = MAX_ANCHOR_VALUE_COUNT // layout.column_count
    unlimited_count = max(len(select_anchor_indices(run.length, len(runs))) for run in runs)
    if capacity // len(runs) < min(unlimited_count, MIN_ANCHORS_PER_RUN):
        return None
    indices = [select_anchor_indices(run.length, len(runs), capacity) for run in runs]
    anchors = np.empty((sum(map(len, indices)), layout.column_count), np.float32)
    start = 0
    for run, run_indices in zip(runs, indices, strict=True):
        for block in _read_blocks(run, layout, run_indices):
            anchors[start : start + len(block)] = block
            start += len(block)
    return anchors


def _stream_anchors(runs: Sequence[Run], layout: Layout) -> Iterator[np.ndarray]:
    for run in track_progress(runs, "computing the basis"):
        yield from _read_blocks(run, layout, select_anchor_indices(run.length, len(runs)))


def _read_blocks(run: Run, layout: Layout, time_indices: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the snapshots at `time_indices` in blocks. Raise ValueError if their masks differ."""
    mask = np.isnan(layout.read_matrix(run, slice(1)))
    for rows in split_into_blocks(len(time_indices), _get_block_length(layout)):
        block = layout.read_matrix(run, time_indices[rows])
        if (np.isnan(block) != mask).any():
            raise ValueError(VARYING_MASK_MESSAGE)
        yield block


def _estimate_residual_variance(runs: Sequence[Run], layout: Layout, basis: PODBasis) -> np.ndarray:
    """Return each column's mean squared projection error, over a stratified sample of each run."""
    count = min(RESIDUAL_SNAPSHOT_COUNT, 1 + MAX_RESIDUAL_VALUE_COUNT // layout.column_count)
    fractions = (np.arange(count) + RESIDUAL_SAMPLE_PHASE) / count
    total = np.zeros(layout.column_count)
    for run in runs:
        fields = layout.read_matrix(run, np.unique((fractions * run.length).astype(int)))
        total += np.square(fields - basis.expand(basis.project(fields)), dtype=float).mean(axis=0)
    return total / len(runs)


def _get_block_length(layout: Layout) -> int:
    return max(1, MAX_BLOCK_VALUE_COUNT // layout.column_count)


def _check_finite(states: np.ndarray) -> None:
    if not np.isfinite(states).all():
        raise ValueError(VARYING_MASK_MESSAGE)
