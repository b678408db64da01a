"""The training runs of a reduced-order model, as states in a POD basis."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uqdyn.core.serialization import Arrays
from uqdyn.rom.basis import PODBasis
from uqdyn.rom.layout import Layout
from uqdyn.rom.parameters import ParameterScaling, Point


@dataclass(frozen=True, eq=False, kw_only=True)
class ReducedData:
    """Everything that a model retains of its training runs.

    Attributes:
        layout: The map from snapshots to columns.
        basis: The map from columns to states.
        scaling: The map from parameters to the models' inputs.
        points: The parameters of each run.
        states: The (time, mode) states of each run.
        residual_variance: Each column's variance outside the basis, or one value for all.
    """

    layout: Layout
    basis: PODBasis
    scaling: ParameterScaling
    points: list[Point]
    states: list[np.ndarray]
    residual_variance: np.ndarray

    @property
    def scaled_points(self) -> np.ndarray:
        """The scaled parameters, with the shape (run, parameter)."""
        return np.array([self.scaling(point) for point in self.points])

    def serialize(self) -> tuple[dict[str, Any], Arrays]:
        """Return the JSON description and the arrays that `deserialize` reads."""
        layout_description, arrays = self.layout.serialize()
        description = {
            "layout": layout_description,
            "ranges": self.scaling.ranges,
            "points": self.points,
            "scale": self.basis.scale,
        }
        arrays |= {f"states.{index}": states for index, states in enumerate(self.states)}
        arrays |= {"missed": self.residual_variance, "basis.mean": self.basis.mean}
        if self.basis.modes is not None:
            arrays["basis.modes"] = self.basis.modes
        if self.basis.weights is not None:
            arrays["basis.weights"] = self.basis.weights
        return description, arrays

    @classmethod
    def deserialize(cls, description: dict[str, Any], arrays: Arrays) -> "ReducedData":
        """Return the data that `serialize` wrote. Other entries are ignored."""
        basis = PODBasis(
            mean=arrays["basis.mean"],
            modes=arrays.get("basis.modes"),
            scale=description["scale"],
            weights=arrays.get("basis.weights"),
        )
        return cls(
            layout=Layout.deserialize(description["layout"], arrays),
            basis=basis,
            scaling=ParameterScaling(description["ranges"]),
            points=description["points"],
            states=[arrays[f"states.{index}"] for index in range(len(description["points"]))],
            residual_variance=arrays["missed"],
        )
