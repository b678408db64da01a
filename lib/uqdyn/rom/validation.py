"""Cross-validation folds of the training runs, and the held-out error of a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uqdyn.core.subsample import generate_low_discrepancy_sequence
from uqdyn.rom.propagator import DynamicsModel, EnsemblePropagator, iter_ensemble_blocks

TRAINING_FRACTION = 0.75
MAX_TESTED_RUN_COUNT = 12  # in a split by time
TARGET_CASE_COUNT = 4  # in a split by time; fewer runs than this get several origins each
MAX_CASE_STEP_COUNT = 2000

MIN_DISTINCT_POINT_COUNT = 4  # for a split by run
MAX_HELD_OUT_POINT_COUNT = 3  # per fold
MIN_HELD_OUT_STRIDE = 8  # in the points' order of distance from their centroid
HELD_OUT_HISTORY_LENGTH = 10

SCORED_LEAD_COUNT = 40
ERROR_MEMBER_COUNT = 8
ERROR_LEAD_EXPONENT = 3


class ValidationCase(NamedTuple):
    """One held-out forecast: the (time, mode) states before and after its origin."""

    run_index: int
    history: np.ndarray
    future: np.ndarray
    point: np.ndarray  # (parameter,), scaled


class Fold(NamedTuple):
    """The training data of one fit, and the cases that test it."""

    runs: list[np.ndarray]  # (time, mode) states
    points: np.ndarray  # (run, parameter), scaled
    cases: list[ValidationCase]
    run_indices: np.ndarray | None = None  # of `runs` among all runs; None if they are truncated


class CaseEnsemble(NamedTuple):
    """The forecast of one case and its truth, at a sample of its leads."""

    members: np.ndarray  # (lead, member, mode)
    point_forecast: np.ndarray  # (lead, mode)
    truth: np.ndarray  # (lead, mode)


FitFunction = Callable[[Fold], DynamicsModel]


def split_by_time(runs: Sequence[np.ndarray], points: np.ndarray) -> Fold:
    """Train on the first TRAINING_FRACTION of each of `runs`, and hold out the remainder.

    The forecast origins are evenly spaced in the first half of the held-out states.
    """
    training_runs = [run[: int(TRAINING_FRACTION * len(run))] for run in runs]
    origin_count = max(1, TARGET_CASE_COUNT // len(runs))
    cases = []
    for index in _select_evenly_spaced_indices(len(runs), MAX_TESTED_RUN_COUNT):
        run = runs[index]
        training_length = len(training_runs[index])
        offsets = _select_evenly_spaced_indices((len(run) - training_length + 1) // 2, origin_count)
        cases += [_create_case(runs, points, index, training_length + offset) for offset in offsets]
    return Fold(training_runs, points, cases)


def split_by_run(runs: Sequence[np.ndarray], points: np.ndarray, fold_count: int) -> Iterator[Fold]:
    """Yield up to `fold_count` folds, each holding out all `runs` at a few distinct `points`.

    The points nearest to the centroid are held out first, and one run at each is forecast from its
    start. There are no folds with fewer than MIN_DISTINCT_POINT_COUNT distinct points.
    """
    distinct_points, point_indices = np.unique(points, axis=0, return_inverse=True)
    if len(distinct_points) < MIN_DISTINCT_POINT_COUNT:
        return
    distances = np.linalg.norm(distinct_points - distinct_points.mean(axis=0), axis=1)
    order = np.argsort(distances, kind="stable")
    stride = max(fold_count, MIN_HELD_OUT_STRIDE)
    for fold_index in range(min(fold_count, len(distinct_points))):
        held_out_indices = order[fold_index::stride][:MAX_HELD_OUT_POINT_COUNT]
        cases = []
        for point_index in held_out_indices:
            run_index = int(np.argmax(point_indices == point_index))
            origin = min(HELD_OUT_HISTORY_LENGTH, len(runs[run_index]) // 2)
            cases.append(_create_case(runs, points, run_index, origin))
        run_indices = np.flatnonzero(~np.isin(point_indices, held_out_indices))
        yield Fold(
            [runs[int(index)] for index in run_indices], points[run_indices], cases, run_indices
        )


def compute_relative_error(dynamics: DynamicsModel, fold: Fold) -> float:
    """Return the mean squared error on the cases of `fold`, over its runs' temporal variance.

    Early leads are sampled more densely, because for a chaotic system no model beats the mean at
    late leads.
    """
    error_sum = 0.0
    for case in fold.cases:
        propagator, future = create_case_propagator(dynamics, case)
        propagator = replace(propagator, parameter_uncertainty_scale=0.0)
        ensemble = simulate_case(propagator, future, ERROR_MEMBER_COUNT, ERROR_LEAD_EXPONENT)
        errors = ensemble.point_forecast - ensemble.truth
        error_sum += np.square(errors, dtype=float).sum(axis=1).mean()
    return float(error_sum / len(fold.cases) / (compute_temporal_variance(fold.runs) + 1e-300))


def compute_temporal_variance(runs: Sequence[np.ndarray]) -> float:
    """Return the variance in time, summed over the modes and averaged over `runs`."""
    return float(np.mean([run.var(axis=0, dtype=float).sum() for run in runs]))


def create_case_propagator(
    dynamics: DynamicsModel, case: ValidationCase
) -> tuple[EnsemblePropagator, np.ndarray]:
    """Return the propagator of `case`, and the (time, mode) states that it should forecast.

    If the history is shorter than the model's lookback, the origin is moved forward.
    """
    shift = max(0, dynamics.lookback - len(case.history))
    history = np.r_[case.history, case.future[:shift]]
    future = case.future[shift:]
    return dynamics.create_propagator(history, case.point, len(future)), future


def simulate_case(
    propagator: EnsemblePropagator, future: np.ndarray, member_count: int, lead_exponent: int = 1
) -> CaseEnsemble:
    """Simulate `member_count` members at up to SCORED_LEAD_COUNT leads of `future`.

    The leads follow a low-discrepancy sequence, which avoids aliasing with periodic signals. A
    `lead_exponent` above 1 concentrates them near the origin.
    """
    fractions = generate_low_discrepancy_sequence(SCORED_LEAD_COUNT) ** lead_exponent
    rows = np.unique((fractions * len(future)).astype(int))
    leads = rows + 1
    blocks = iter_ensemble_blocks(propagator, leads, member_count, np.random.default_rng(0))
    members = np.concatenate([states for _, states in blocks])
    return CaseEnsemble(members, propagator.compute_point_forecast(members, leads), future[rows])


def _create_case(
    runs: Sequence[np.ndarray], points: np.ndarray, run_index: int, origin: int
) -> ValidationCase:
    history, future = np.split(runs[run_index], [origin])
    return ValidationCase(run_index, history, future[:MAX_CASE_STEP_COUNT], points[run_index])


def _select_evenly_spaced_indices(length: int, max_count: int) -> list[int]:
    return np.unique(np.linspace(0, length - 1, max_count).astype(int)).tolist()
