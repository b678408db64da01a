"""The base class of reduced-order models: prediction, ranking of candidate runs, and saving."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from uqdyn.core.model_file import write_model
from uqdyn.core.progress import track_progress
from uqdyn.core.serialization import Arrays, flatten_dataclass
from uqdyn.rom.basis import PODBasis
from uqdyn.rom.calibration import Calibration
from uqdyn.rom.layout import Layout
from uqdyn.rom.parameters import ParameterScaling, ParameterValues, Point, split_parameters
from uqdyn.rom.prediction import Prediction
from uqdyn.rom.preprocessing import Runs, project_run
from uqdyn.rom.propagator import DynamicsModel
from uqdyn.rom.reduced_data import ReducedData
from uqdyn.rom.run import Run, Snapshots
from uqdyn.rom.template import OutputTemplate

MAX_STEP_COUNT = 1_000_000
# A forecast reads the end of its history up to these limits, but at least the dynamics' lookback.
MAX_HISTORY_LENGTH = 256
MAX_HISTORY_VALUE_COUNT = 2**25
# The spread varies slowly enough that this many evenly spaced steps determine its time average.
SPREAD_SAMPLE_COUNT = 200
SAME_POINT_DISTANCE = 1e-6  # in scaled parameters


@dataclass(eq=False, repr=False, kw_only=True)
class ReducedOrderModel:
    """Calibrated `dynamics` of the states in `data`, the reduced training runs."""

    data: ReducedData
    calibration: Calibration = field(default_factory=Calibration.create_identity)
    dynamics: DynamicsModel

    name: ClassVar[str]  # identifies the class in a saved file
    min_start_length: ClassVar[int] = 0  # of the training snapshots that `suggest` starts from

    @property
    def layout(self) -> Layout:
        return self.data.layout

    @property
    def basis(self) -> PODBasis:
        return self.data.basis

    @property
    def scaling(self) -> ParameterScaling:
        return self.data.scaling

    @property
    def points(self) -> list[Point]:
        return self.data.points

    @property
    def states(self) -> list[np.ndarray]:
        return self.data.states

    def __repr__(self) -> str:
        return (
            f"{self.format_summary()}: {len(self.points)} runs, {self.basis.size} modes, "
            f"parameters {self.scaling.ranges}. Its intervals rest on {self.calibration.evidence}."
        )

    def format_summary(self) -> str:
        """Return a short description of the dynamics, which begins the model's `repr`."""
        raise NotImplementedError

    def update(self, runs: Runs, parameters: Any = None, *, seed: int = 0) -> Self:
        """Add `runs` to the training data, and refit the model in place."""
        raise NotImplementedError

    def predict(
        self, history: Snapshots, *, steps: int, parameters: ParameterValues = None
    ) -> Prediction:
        """Forecast the `steps` after `history`. `parameters` overrides its scalar coordinates.

        Raises:
            ValueError: `history` is too short, or its variables, grid, mask or time step differ
                from the training runs'; or `steps` or `parameters` is invalid.
        """
        if not isinstance(steps, numbers.Integral) or not 1 <= steps <= MAX_STEP_COUNT:
            raise ValueError(
                f"`steps` must be an integer from 1 to {MAX_STEP_COUNT:,}; got {steps!r}."
            )
        lookback = self.dynamics.lookback
        max_length = min(MAX_HISTORY_LENGTH, MAX_HISTORY_VALUE_COUNT // self.layout.column_count)
        run = self.layout.align_run(Run.from_snapshots(history, max(lookback, max_length)))
        self.layout.timing.check_times(run.times)
        point = self.scaling.complete_point(run.scalar_coordinates, parameters)
        states = project_run(run, self.layout, self.basis) if run.length else np.empty(0)
        if len(states) < lookback:
            raise ValueError(
                f"A history needs at least {lookback} snapshots, but this one has {len(states)}."
            )
        scaled_point = self.scale_points([point])[0]
        propagator = self.dynamics.create_propagator(states, scaled_point, steps)
        prediction = Prediction(
            propagator=self.calibration.calibrate_propagator(propagator, scaled_point),
            leads=np.arange(1, steps + 1),
            basis=self.basis,
            residual_variance=self.data.residual_variance,
            layout=self.layout,
            template=OutputTemplate.from_history(run, self.layout.timing.step, point),
        )
        return self._finalize_prediction(prediction, scaled_point)

    def suggest(
        self,
        candidates: Sequence[ParameterValues],
        *,
        histories: Sequence[Snapshots] | None = None,
        steps: int | None = None,
    ) -> pd.DataFrame:
        """Rank `candidates` by the expected benefit of adding a run at each to the model.

        Args:
            candidates: The parameters of each candidate run.
            histories: The history that each candidate's forecast starts from. The default is the
                start of the nearest training run.
            steps: The length of each forecast. The default is that of the longest training run.

        Returns:
            The candidates' parameters, best first, indexed by their index in `candidates`. `spread`
            is the forecast's uncertainty, and `trained` marks the parameters of training runs.

        Raises:
            ValueError: `candidates` is empty or invalid, or `histories` has another length.
        """
        candidates = split_parameters(candidates)
        if not candidates:
            raise ValueError("`candidates` must hold at least one candidate.")
        if histories is not None and len(histories) != len(candidates):
            raise ValueError(
                f"`histories` must have one entry per candidate; got {len(histories)} for "
                f"{len(candidates)} candidates."
            )
        steps = steps or max(map(len, self.states)) - self.dynamics.lookback
        rows = []
        for index, candidate in enumerate(track_progress(candidates, "candidates")):
            point = self.scaling.complete_point({}, candidate)
            distances = np.linalg.norm(self.data.scaled_points - self.scaling(point), axis=1)
            if histories is None:
                history = self._reconstruct_initial_snapshots(int(distances.argmin()))
            else:
                history = histories[index]
            forecast = self.predict(history, steps=steps, parameters=point)
            spread = self._compute_spread(forecast[:: max(1, steps // SPREAD_SAMPLE_COUNT)])
            is_trained = distances.min() < SAME_POINT_DISTANCE
            rows.append(point | {"spread": spread, "trained": is_trained})
        return self._rank_candidates(pd.DataFrame(rows))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that `uqdyn.load` opens. It replaces only another uqdyn model."""
        _, arrays = self.data.serialize()
        arrays |= self.serialize_weights() | flatten_dataclass(self.calibration, "calibration")
        write_model(Path(path), self.serialize_description(), arrays)

    def serialize_description(self) -> dict[str, Any]:
        """Return the JSON part of the saved model."""
        data_description, _ = self.data.serialize()
        return {"model": self.name} | data_description

    def serialize_weights(self) -> Arrays:
        """Return the arrays that store `dynamics`."""
        raise NotImplementedError

    def scale_points(self, points: Sequence[Point]) -> np.ndarray:
        """Return the scaled `points`, with the shape (point, parameter)."""
        return np.array([self.scaling(point) for point in points])

    def _finalize_prediction(self, prediction: Prediction, scaled_point: np.ndarray) -> Prediction:
        """Return `prediction`. A subclass overrides this to return a subclass of `Prediction`."""
        return prediction

    def _compute_spread(self, forecast: Any) -> float:
        """Return the `spread` that `suggest` reports: the root mean square of `forecast.std`."""
        return float(np.sqrt(np.mean(forecast.std_in_time**2)))

    def _rank_candidates(self, table: pd.DataFrame) -> pd.DataFrame:
        """Sort the candidates in `table`, best first."""
        return table.sort_values("spread", ascending=False, kind="stable")

    def _reconstruct_initial_snapshots(self, run_index: int) -> Snapshots:
        """Return the start of a training run, decoded from its states, as a history."""
        states = self.states[run_index][: max(self.dynamics.lookback, self.min_start_length)]
        return xr.Dataset(self.layout.unflatten(self.basis.expand(states)))
