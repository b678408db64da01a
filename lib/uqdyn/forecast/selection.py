"""Selection of a model by its CRPS on validation rows, and calibration of its intervals."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from uqdyn.core.calibration import compute_central_interval
from uqdyn.core.metrics import compute_fair_crps
from uqdyn.forecast.candidates import GREY_BOX, LINEAR, STATE_SPACE, Candidate, FitConfig
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.grey_box import GreyBoxModel
from uqdyn.forecast.ridge import RIDGE_PENALTIES, RidgeModel
from uqdyn.forecast.sampler import Sampler
from uqdyn.forecast.state_space import StateSpaceModel

# Limits on the cost of validation.
MIN_CASE_COUNT = 8
MAX_SCORING_CASE_COUNT, MAX_SCORING_VALUE_COUNT = 200, 2**21
MAX_TUNING_CASE_COUNT, MAX_TUNING_VALUE_COUNT = 500, 2**22
MEMBER_COUNT = 64
MAX_BATCH_VALUE_COUNT = 2**22
MAX_SCORED_LEAD_COUNT = 100

CALIBRATED_LEVEL = 0.95
MIN_HALF_WIDTH = 1e-12  # standardized
# The remaining constants are heuristics.
MIN_INFLATION_FACTOR, MAX_INFLATION_FACTOR = 0.5, 100
PRIOR_HORIZON_COUNT = 5  # the weight of the pooled inflation factor, in validation horizons
# One validation period may be unrepresentative. With fewer training horizons than this, the linear
# model, which is cheap to fit, is also cross-validated.
SUFFICIENT_HORIZON_COUNT = 200
FOLD_COUNT = 3
# No network is trained if the grey box scores best and this fraction of its equations is exact.
MIN_EXACT_FRACTION = 0.5

FitFunction = Callable[[TimeSeriesDataset], Sampler]
Fold = tuple[TimeSeriesDataset, TimeSeriesDataset]  # training and validation


class CandidateResult(NamedTuple):
    """A model fitted to the training rows, and its score on the validation rows."""

    kind: str
    fit: FitFunction  # fits the same configuration to another dataset
    model: Sampler
    crps: float  # infinite if the model diverged
    errors: np.ndarray  # from `_compute_errors`


class Selection(NamedTuple):
    """The result of `select_model`."""

    best: CandidateResult
    crps_by_kind: dict[str, float]
    inflation_factors: np.ndarray  # (channel,), for `best`


class _Comparison:
    """The best result so far of each kind of model, on one training and validation split."""

    def __init__(self, training: TimeSeriesDataset, validation: TimeSeriesDataset) -> None:
        self.training = training
        self.validation = validation
        self.results: dict[str, CandidateResult] = {}

    @property
    def best(self) -> CandidateResult:
        """The earliest result with the lowest CRPS."""
        return min(self.results.values(), key=lambda result: result.crps)

    def evaluate_candidate(self, kind: str, fit: FitFunction) -> Sampler:
        """Fit, score and return a model. Its result is kept if it is the best of its `kind`."""
        model = fit(self.training)
        errors = _compute_errors(model, self.validation)
        outputs = np.setdiff1d(range(self.training.channel_count), self.training.inputs)
        mean_crps = compute_fair_crps(errors[:, :, outputs], 0).mean()
        crps = float(np.nan_to_num(mean_crps, nan=np.inf))
        if kind not in self.results or crps < self.results[kind].crps:
            self.results[kind] = CandidateResult(kind, fit, model, crps, errors)
        return model


def select_model(
    training: TimeSeriesDataset,
    validation: TimeSeriesDataset,
    config: FitConfig,
    extra_candidates: Sequence[Candidate],
) -> Selection:
    """Fit the candidates, select the one with the lowest CRPS, and calibrate it.

    The score is the fair CRPS (Ferro, 2014) of the standardized channels that aren't inputs, with
    the inputs' future known.

    Args:
        training: The rows that each candidate is fitted to.
        validation: The rows that it is scored and calibrated on.
        config: The user's options. `config.model` is one kind, or "auto" for all that apply.
        extra_candidates: Kinds that are tried, in order, after those of this package.

    Raises:
        FloatingPointError: If every candidate diverges on `validation`.
    """
    is_short = len(training.values) < SUFFICIENT_HORIZON_COUNT * training.horizon
    folds = training.split_blocked_folds(FOLD_COUNT) if is_short else []
    comparison = _Comparison(training, validation)
    _evaluate_candidates(comparison, folds, config, extra_candidates)
    best = comparison.best
    if not np.isfinite(best.crps):
        kinds = list(comparison.results)
        raise FloatingPointError(f"Every model diverged on the held-out rows: {kinds}.")

    errors = [best.errors]
    if best.kind == LINEAR:
        for fold_training, fold_validation in folds:
            errors.append(_compute_errors(best.fit(fold_training), fold_validation))
    horizon_count = len(errors) * len(validation.values) / training.horizon
    inflation_factors = _fit_inflation_factors(np.concatenate(errors), horizon_count)
    inflation_factors[training.inputs] = 1
    if isinstance(best.model, GreyBoxModel):
        # Inflated samples of these channels would violate their levels and equations.
        inflation_factors[best.model.deterministic_channels] = 1
    crps_by_kind = {kind: result.crps for kind, result in comparison.results.items()}
    return Selection(best, crps_by_kind, inflation_factors)


def _evaluate_candidates(
    comparison: _Comparison,
    folds: list[Fold],
    config: FitConfig,
    extra_candidates: Sequence[Candidate],
) -> None:
    """Add each candidate that `config` requests to `comparison`, the cheapest first."""
    training = comparison.training
    has_inputs = bool(training.inputs)
    fit_grey_box = partial(GreyBoxModel.fit, physics=config.physics)

    is_exact = False
    if config.requests_kind(GREY_BOX, is_applicable=True):
        model = comparison.evaluate_candidate(GREY_BOX, fit_grey_box)
        is_exact = isinstance(model, GreyBoxModel) and model.exact_fraction >= MIN_EXACT_FRACTION
    if config.requests_kind(LINEAR, is_applicable=not has_inputs):
        tuning_folds = [(training, comparison.validation), *([] if is_exact else folds)]
        comparison.evaluate_candidate(LINEAR, _tune_ridge_model(tuning_folds))
    if is_exact and comparison.best.kind == GREY_BOX:
        return

    if config.requests_kind(GREY_BOX, is_applicable=True):
        comparison.evaluate_candidate(GREY_BOX, partial(fit_grey_box, nonlinear=False))
    if config.requests_kind(STATE_SPACE, is_applicable=has_inputs):
        fit_state_space = partial(
            StateSpaceModel.fit, seed=config.seed, device=config.device, budget=config.budget
        )
        comparison.evaluate_candidate(STATE_SPACE, fit_state_space)
    for candidate in extra_candidates:
        is_applicable = candidate.is_applicable(training, config)
        if config.requests_kind(candidate.kind, is_applicable=is_applicable):
            comparison.evaluate_candidate(candidate.kind, partial(candidate.fit, config=config))


def _sample_cases(
    dataset: TimeSeriesDataset, max_case_count: int, max_value_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return (case, row, channel) histories and futures, of about `max_value_count` values."""
    values_per_case = (dataset.window + dataset.horizon) * dataset.channel_count
    case_count = np.clip(max_value_count // values_per_case, MIN_CASE_COUNT, max_case_count)
    return dataset.sample_windows(int(case_count))


def _compute_errors(model: Sampler, validation: TimeSeriesDataset) -> np.ndarray:
    """Return (sample − truth) / std, of shape (case, lead, channel, member), sorted by member.

    The leads are evenly subsampled to at most `MAX_SCORED_LEAD_COUNT`.
    """
    histories, futures = _sample_cases(validation, MAX_SCORING_CASE_COUNT, MAX_SCORING_VALUE_COUNT)
    is_input = np.isin(range(validation.channel_count), validation.inputs)
    future_inputs = np.where(is_input, futures, np.nan)
    leads = slice(None, None, 1 + validation.horizon // MAX_SCORED_LEAD_COUNT)
    batch_count = min(len(futures), 1 + futures.size * MEMBER_COUNT // MAX_BATCH_VALUE_COUNT)
    rng = np.random.default_rng(0)
    batches = []
    for cases in np.array_split(range(len(futures)), batch_count):
        samples = model.sample(histories[cases], future_inputs[cases], MEMBER_COUNT, rng)
        errors = samples[:, leads] - futures[cases, leads, :, None]
        standardized = errors / model.statistics.std[:, None]
        batches.append(np.sort(standardized.astype(np.float32)))
    return np.concatenate(batches)


def _tune_ridge_model(folds: list[Fold]) -> FitFunction:
    """Return the `RidgeModel.fit` whose form and penalty minimize the squared error on `folds`."""
    squared_errors: dict[tuple[int | None, float], float] = defaultdict(float)
    reference_std = folds[0][0].statistics.std
    for training, validation in folds:
        cases = _sample_cases(validation, MAX_TUNING_CASE_COUNT, MAX_TUNING_VALUE_COUNT)
        histories, futures = map(training.statistics.standardize, cases)
        # Each fold has its own standardization. These weights convert it to the first fold's.
        weights = (training.statistics.std / reference_std) ** 2
        for lag_count in None, training.window, max(2, training.window // 2):
            forecasts = RidgeModel.predict_ridge_path(training, lag_count, histories)
            for penalty, means in zip(RIDGE_PENALTIES, forecasts, strict=True):
                squared_errors[lag_count, penalty] += np.mean((means - futures) ** 2 * weights)
    lag_count, penalty = min(squared_errors, key=squared_errors.__getitem__)
    return partial(RidgeModel.fit, lag_count=lag_count, penalty=penalty)


def _fit_inflation_factors(errors: np.ndarray, horizon_count: float) -> np.ndarray:
    """Return the (channel,) scales about the mean that give intervals `CALIBRATED_LEVEL` coverage.

    As in split conformal prediction, a factor is a quantile of |mean − truth| over the interval's
    half-width on the side of the truth. Heuristic: its logarithm is shrunk towards that of all
    channels pooled, with the weight `PRIOR_HORIZON_COUNT` against `horizon_count`.

    Args:
        errors: The result of `_compute_errors`.
        horizon_count: The number of disjoint horizons that `errors` spans.
    """
    mean_errors = errors.mean(axis=-1)
    lower, upper = compute_central_interval(errors, CALIBRATED_LEVEL)
    half_widths = np.where(mean_errors > 0, mean_errors - lower, upper - mean_errors)
    scores = np.abs(mean_errors) / np.maximum(half_widths, MIN_HALF_WIDTH)

    def compute_log_factor(axes: tuple[int, int] | None) -> np.ndarray:
        factor = np.quantile(scores, CALIBRATED_LEVEL, axis=axes)
        return np.log(factor.clip(MIN_INFLATION_FACTOR, MAX_INFLATION_FACTOR))

    pooled = compute_log_factor(None)
    deviations = compute_log_factor((0, 1)) - pooled
    return np.exp(pooled + deviations * horizon_count / (horizon_count + PRIOR_HORIZON_COUNT))
