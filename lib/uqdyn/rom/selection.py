"""The default model of fields: the candidate dynamics with the lowest held-out error."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from uqdyn.core.serialization import Arrays, flatten_dataclass, unflatten_dataclass
from uqdyn.rom.basis import NEGLIGIBLE_VARIANCE_FRACTION, compute_canonical_signs
from uqdyn.rom.calibration import Calibration
from uqdyn.rom.kriging import compute_variance_reduction
from uqdyn.rom.model import ReducedOrderModel
from uqdyn.rom.oscillator import OscillatorModel, compute_oscillation_fraction
from uqdyn.rom.preprocessing import Runs, append_runs, limit_mode_count, reduce_runs
from uqdyn.rom.reduced_data import ReducedData
from uqdyn.rom.regression import FEATURE_CONFIGS, FeatureConfig, RegressionModel
from uqdyn.rom.validation import (
    FitFunction,
    Fold,
    compute_relative_error,
    compute_temporal_variance,
    split_by_run,
    split_by_time,
)

MODEL_KINDS = {"oscillator": OscillatorModel, "regression": RegressionModel}
MAX_MODE_COUNT = 256
MODES_PER_UPDATE = 96
MIN_RUN_LENGTH = 16
MIN_SNAPSHOTS_PER_LAG = 3  # in every training run of a regression

# Heuristics. The oscillator is fitted only if a spectral peak holds this fraction of the variance,
# and the regression is skipped if the oscillator's relative error is at most the accepted one.
MIN_OSCILLATION_FRACTION = 0.1
ACCEPTED_RELATIVE_ERROR = 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class AutoROM(ReducedOrderModel):
    """A reduced-order model whose kind of dynamics is selected by cross-validation.

    Attributes:
        requested_kind: The `model` argument of `fit`: "auto", or a key of MODEL_KINDS.
        kind: The key in MODEL_KINDS of the selected dynamics.
        held_out_errors: Each fitted kind's mean squared error, over the temporal variance.
    """

    requested_kind: str
    kind: str
    held_out_errors: dict[str, float]

    name = "chosen"
    min_start_length = MIN_RUN_LENGTH - 1

    @classmethod
    def fit(cls, runs: Runs, parameters: Any, *, model: str, seed: int, weights: Any) -> "AutoROM":
        """Reduce `runs` and select their dynamics. The arguments are those of `fit_rom`."""
        data = reduce_runs(
            runs, parameters, mode_count=MAX_MODE_COUNT, weights=weights, min_length=MIN_RUN_LENGTH
        )
        return _select_model(data, model, seed)

    def update(self, runs: Runs, parameters: Any = None, *, seed: int = 0) -> Self:
        """Add `runs`, and repeat selection and calibration. On failure the model is unchanged."""
        min_length = max(self.dynamics.lookback + 1, MIN_RUN_LENGTH)
        data = append_runs(
            self.data, runs, parameters, modes_per_run=MODES_PER_UPDATE, min_length=min_length
        )
        updated = _select_model(data, self.requested_kind, seed)
        self.data, self.dynamics = updated.data, updated.dynamics
        self.kind, self.held_out_errors = updated.kind, updated.held_out_errors
        self.calibration = updated.calibration
        return self

    def format_summary(self) -> str:
        errors = ", ".join(f"{kind} {error:.2g}" for kind, error in self.held_out_errors.items())
        return f"The {self.kind} model (held-out error over variance: {errors})"

    def serialize_description(self) -> dict[str, Any]:
        choice = {
            "asked": self.requested_kind,
            "kind": self.kind,
            "held_out_errors": self.held_out_errors,
        }
        return super().serialize_description() | {"choice": choice}

    def serialize_weights(self) -> Arrays:
        return flatten_dataclass(self.dynamics, "dynamics")

    def _rank_candidates(self, table: pd.DataFrame) -> pd.DataFrame:
        """Sort by `gain`: the fraction of all candidates' variance that each run would remove."""
        candidates = self.scale_points(table.to_dict("records"))
        reductions = compute_variance_reduction(candidates, self.data.scaled_points)
        variances = table["spread"].to_numpy() ** 2
        gain = variances @ reductions / variances.sum()
        return table.assign(gain=gain).sort_values("gain", ascending=False, kind="stable")

    @classmethod
    def deserialize(cls, description: dict[str, Any], arrays: Arrays) -> "AutoROM":
        """Return the model that `save` wrote as `description` and `arrays`."""
        choice = description["choice"]
        return cls(
            data=ReducedData.deserialize(description, arrays),
            dynamics=unflatten_dataclass(MODEL_KINDS[choice["kind"]], arrays, "dynamics"),
            calibration=unflatten_dataclass(Calibration, arrays, "calibration"),
            requested_kind=choice["asked"],
            kind=choice["kind"],
            held_out_errors=choice["held_out_errors"],
        )


def _select_model(data: ReducedData, requested_kind: str, seed: int) -> AutoROM:
    """Fit and calibrate `requested_kind`, or for "auto" the kind with the lowest held-out error.

    Raises:
        ValueError: The oscillator is requested, but the runs have no dominant oscillation.
    """
    data = _truncate_basis(data)
    runs, points = data.states, data.scaled_points
    time_fold = split_by_time(runs, points)
    fit_functions: dict[str, FitFunction] = {}
    errors: dict[str, float] = {}

    if requested_kind != "regression":
        if compute_oscillation_fraction(time_fold.runs) >= MIN_OSCILLATION_FRACTION:
            fit_functions["oscillator"] = _create_oscillator_fit(runs, points, time_fold)
            errors["oscillator"] = _cross_validate(fit_functions["oscillator"], [time_fold])
        elif requested_kind == "oscillator":
            raise ValueError(
                "The runs have no dominant oscillation of seven cycles or more, which "
                "model='oscillator' requires."
            )
    if (
        requested_kind != "oscillator"
        and errors.get("oscillator", np.inf) > ACCEPTED_RELATIVE_ERROR
    ):
        folds = [time_fold, *split_by_run(runs, points, fold_count=1)]
        errors = {kind: _cross_validate(fit, folds) for kind, fit in fit_functions.items()}
        fit_functions["regression"], errors["regression"] = _select_regression(folds, seed)

    kind = min(errors, key=errors.__getitem__)
    all_runs = Fold(runs, points, cases=[], run_indices=np.arange(len(runs)))
    return AutoROM(
        data=data,
        dynamics=fit_functions[kind](all_runs),
        calibration=Calibration.fit(fit_functions[kind], runs, points, data.basis),
        requested_kind=requested_kind,
        kind=kind,
        held_out_errors=errors,
    )


def _cross_validate(fit_dynamics: FitFunction, folds: list[Fold]) -> float:
    """Return the mean relative error over `folds`."""
    return float(np.mean([compute_relative_error(fit_dynamics(fold), fold) for fold in folds]))


def _create_oscillator_fit(
    runs: list[np.ndarray], points: np.ndarray, time_fold: Fold
) -> FitFunction:
    """Return a fit function that reuses two fits: one for `time_fold`, and one for whole `runs`."""
    truncated_model = OscillatorModel.fit(time_fold.runs, points)
    full_model = OscillatorModel.fit(runs, points)

    def fit_oscillator(fold: Fold) -> OscillatorModel:
        if fold.run_indices is None:
            return truncated_model
        return full_model.select_runs(fold.run_indices)

    return fit_oscillator


def _select_regression(folds: list[Fold], seed: int) -> tuple[FitFunction, float]:
    """Return the fit function of the best features and penalty, and its mean error over `folds`."""

    def compute_path_errors(config: FeatureConfig, fold: Fold) -> list[float]:
        models = RegressionModel.fit_ridge_path(fold.runs, fold.points, config, seed)
        return [compute_relative_error(model, fold) for model in models]

    max_lag_count = min(map(len, folds[0].runs)) // MIN_SNAPSHOTS_PER_LAG
    configs = [config for config in FEATURE_CONFIGS if config.lag_count <= max_lag_count]
    fold_errors = [[compute_path_errors(config, fold) for config in configs] for fold in folds]
    errors = np.mean(fold_errors, axis=0)
    config_index, penalty_index = np.unravel_index(errors.argmin(), errors.shape)

    def fit_regression(fold: Fold) -> RegressionModel:
        models = RegressionModel.fit_ridge_path(fold.runs, fold.points, configs[config_index], seed)
        return next(islice(models, penalty_index, None))

    return fit_regression, float(errors.min())


def _truncate_basis(data: ReducedData) -> ReducedData:
    """Rotate the basis to the principal axes of all the states, and drop the negligible modes.

    The variance of the dropped modes is added to `residual_variance`.
    """
    basis, runs = data.basis, data.states
    assert basis.modes is not None
    moments = sum(run.astype(float).T @ run / len(run) for run in runs) / len(runs)
    variances, axes = np.linalg.eigh(moments)
    negligible_variance = NEGLIGIBLE_VARIANCE_FRACTION * compute_temporal_variance(runs)
    mode_count = np.sum(variances.cumsum() > negligible_variance)
    mode_count = np.clip(mode_count, 1, limit_mode_count(MAX_MODE_COUNT, data.layout))

    variances, axes = variances[::-1], axes[:, ::-1]
    axes = axes * compute_canonical_signs(axes)
    modes = axes.T.astype(np.float32) @ basis.modes
    dropped_std = np.sqrt(np.maximum(variances, 0)) * (np.arange(len(axes)) >= mode_count)
    dropped_variance = replace(basis, modes=modes).compute_cell_variance(dropped_std)
    if mode_count < len(modes):
        modes = modes[:mode_count].copy()  # a view would keep the dropped modes in memory
    return replace(
        data,
        basis=replace(basis, modes=modes),
        states=[run @ axes[:, :mode_count].astype(np.float32) for run in runs],
        residual_variance=data.residual_variance + dropped_variance,
    )
