"""The labels of a history, and their application to a forecast."""

import copy
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from uqdyn.core.time_axis import TimeStep
from uqdyn.rom.grid import Indexers
from uqdyn.rom.parameters import Point
from uqdyn.rom.run import ARRAY_VARIABLE, Container, Run
from uqdyn.rom.timing import Timing


@dataclass(frozen=True, eq=False)
class OutputTemplate:
    """A copy of a history's type, labels and attributes, without its snapshots.

    Attributes:
        static: The variables and coordinates that don't depend on time.
        sizes: The size of each dimension.
        dims: The order of the dimensions of each time-dependent variable.
        attributes: The attributes of each time-dependent variable, and of `time`.
        step: The step at which `times` are continued, if known.

    The other attributes are those of the history's `Run`.
    """

    static: xr.Dataset
    sizes: dict[Hashable, int]
    dims: dict[Hashable, tuple[Hashable, ...]]
    attributes: dict[Hashable, dict[Any, Any]]
    container: Container
    name: Hashable
    indexers: Indexers
    times: pd.Index | None
    step: TimeStep | None

    @classmethod
    def from_history(cls, history: Run, step: TimeStep | None, point: Point) -> "OutputTemplate":
        """Return the template of an aligned `history`, for a model with this `step`.

        The parameters in `point` become scalar coordinates. If `step` is None, it is inferred.
        """
        variables = {
            name: values
            for name, values in history.dataset.variables.items()
            if "time" in values.dims
        }
        return cls(
            static=history.dataset.drop_dims("time").copy(deep=True).load().assign_coords(point),
            sizes=dict(history.dataset.sizes),
            dims={name: values.dims for name, values in variables.items()},
            attributes={name: copy.deepcopy(values.attrs) for name, values in variables.items()},
            container=history.container,
            name=history.name,
            indexers=history.indexers,
            times=history.times,
            step=step or Timing.from_times(history.times).step,
        )

    def get_labels(self, dim: str) -> pd.Index:
        """Return the labels along `dim` in the model's order, or else indices into the history."""
        labels = self.static.indexes.get(dim, pd.RangeIndex(self.sizes[dim]))
        return labels[self.indexers[dim]] if dim in self.indexers else labels

    def label_fields(self, fields: dict[str, xr.Variable], leads: np.ndarray) -> Any:
        """Return `fields`, which lie `leads` steps after the history, in its type and order.

        The result shares no mutable state with the template or with other results.
        """
        inverse_indexers = {dim: np.argsort(indexer) for dim, indexer in self.indexers.items()}
        labelled = {}
        for name, values in fields.items():
            values = values.isel(inverse_indexers, missing_dims="ignore")
            labelled[name] = values.transpose(*self.dims[name])
            labelled[name].attrs = copy.deepcopy(self.attributes[name])
        if self.container == "array":
            return labelled[ARRAY_VARIABLE].values
        if self.container == "masked_array":
            return np.ma.masked_invalid(labelled[ARRAY_VARIABLE].values, copy=False)
        if self.times is not None and self.step is not None:
            times = self.step.compute_future_times(self.times, leads)
            labelled["time"] = xr.Variable("time", times, copy.deepcopy(self.attributes["time"]))
        dataset = self.static.copy(deep=True).assign(labelled)
        return dataset if self.container == "dataset" else dataset[ARRAY_VARIABLE].rename(self.name)
