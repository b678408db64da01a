"""Sequential designs that select which wake to simulate next, and the errors that they reach."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from uqdyn.api import fit_rom
from uqdyn.core import metrics
from uqdyn.evaluation.wake_cases import HISTORY_LENGTH, ObservationConfig, sample_initial_design
from uqdyn.experiments.updrom.wake_jobs import Wake
from uqdyn.rom import basis
from uqdyn.rom.layout import Layout

OBSERVATION = ObservationConfig(stride=4)
MODE_COUNT = 400
COMPRESSION_ERROR_STRIDE = 9
FORECAST_ERROR_STRIDE = 11


class CandidatePool:
    """The candidate runs of a design, and the default ROM fitted to subsets of them.

    A design is a list of indices into `points`. The runs are projected on MODE_COUNT orthonormal
    modes, which preserves squared errors and makes each fit faster.

    Attributes:
        points: Each candidate's (Re, aspect ratio).
        compression_error: The largest relative MSE of that projection, in %.
    """

    def __init__(self, wakes: Sequence[Wake]) -> None:
        self.points = [(wake.reynolds, wake.aspect_ratio) for wake in wakes]
        fields = [
            Layout.from_run(run).flatten(run)
            for run in map(OBSERVATION.simulate_training_run, wakes)
        ]
        modes = basis.compute_pod(basis.select_anchor_snapshots(fields), MODE_COUNT)
        self._runs = [modes.project(field) * modes.scale for field in fields]
        steps = slice(None, None, COMPRESSION_ERROR_STRIDE)
        self.compression_error = max(
            metrics.compute_relative_mse(modes.expand(run[steps] / modes.scale), field[steps])
            for run, field in zip(self._runs, fields, strict=True)
        )
        self._squared_norms = [
            metrics.compute_mean_square(field) * field.shape[1] for field in fields
        ]
        self._models: dict[frozenset[int], Any] = {}
        self._errors: dict[frozenset[int], float] = {}

    def compute_error(self, design: Sequence[int]) -> float:
        """Return the mean relative MSE over all candidates, in %, of the ROM fitted to `design`."""
        key = frozenset(design)
        if key not in self._errors:
            model = self._fit_model(design)
            errors = [self._compute_run_error(model, index) for index in range(len(self.points))]
            self._errors[key] = float(np.mean(errors))
        return self._errors[key]

    def select_by_uncertainty(self, design: Sequence[int]) -> int:
        """Return the candidate outside `design` that `suggest` ranks first."""
        histories = [run[:HISTORY_LENGTH] for run in self._runs]
        ranking = self._fit_model(design).suggest(self.points, histories=histories)
        return int(ranking.index[~ranking.trained][0])

    def select_by_distance(self, design: Sequence[int]) -> int:
        """Return the candidate farthest from `design` in the unit square (greedy maximin)."""
        scaled = (self.points - np.min(self.points, axis=0)) / np.ptp(self.points, axis=0)
        return int(cdist(scaled, scaled[list(design)]).min(axis=1).argmax())

    def build_designs(self, seed: int, max_size: int) -> dict[str, list[int]]:
        """Return, by name, designs of at least `max_size` runs from one random initial design."""
        initial_design = sample_initial_design(seed, tuple(self.points))
        order = np.random.default_rng([seed, 1]).permutation(len(self.points)).tolist()
        return {
            "random": initial_design + [index for index in order if index not in initial_design],
            "uncertainty": _extend_design(initial_design, self.select_by_uncertainty, max_size),
            "space-filling": _extend_design(initial_design, self.select_by_distance, max_size),
        }

    def _fit_model(self, design: Sequence[int]) -> Any:
        key = frozenset(design)
        if key not in self._models:
            indices = sorted(key)
            self._models[key] = fit_rom(
                [self._runs[index] for index in indices], [self.points[index] for index in indices]
            )
        return self._models[key]

    def _compute_run_error(self, model: Any, index: int) -> float:
        history, truth = np.split(self._runs[index], [HISTORY_LENGTH])
        forecast = model.predict(history, steps=len(truth), parameters=self.points[index])
        errors = forecast[::FORECAST_ERROR_STRIDE].mean - truth[::FORECAST_ERROR_STRIDE]
        return 100 * np.square(errors).sum(axis=1).mean() / self._squared_norms[index]


def _extend_design(
    initial_design: list[int], select_next: Callable[[list[int]], int], size: int
) -> list[int]:
    design = list(initial_design)
    while len(design) < size:
        design.append(select_next(design))
    return design
