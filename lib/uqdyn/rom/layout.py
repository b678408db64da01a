"""The map between a run's variables and a single-precision (time, column) matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

from uqdyn.core.serialization import Arrays
from uqdyn.core.time_axis import TimeStep
from uqdyn.rom.grid import Grid
from uqdyn.rom.normalization import Normalization
from uqdyn.rom.run import Dimensions, Run, Snapshots, get_spatial_coordinates
from uqdyn.rom.timing import Timing


@dataclass(frozen=True, eq=False)
class Layout:
    """What all the runs and histories of one model have in common.

    The variables' columns are consecutive, with cells in C order. A cell of a real variable has one
    column, and a cell of a complex variable has two adjacent ones: its real and imaginary parts.

    Attributes:
        variables: The spatial dimensions and sizes of each variable.
        timing: The interval between snapshots.
        grid: The spatial coordinates, whose order defines the order of the cells.
        complex_variables: The names of the complex variables.
        normalizations: For each variable that single precision can't represent as it is, the
            affine map that is applied before conversion.
    """

    variables: dict[str, Dimensions]
    timing: Timing = field(default_factory=Timing)
    grid: Grid = field(default_factory=Grid)
    complex_variables: tuple[str, ...] = ()
    normalizations: dict[str, Normalization] = field(default_factory=dict)

    @classmethod
    def from_runs(cls, runs: Sequence[Run]) -> "Layout":
        """Return the layout of `runs`, in the first one's order and without normalisations."""
        layout = cls(runs[0].variables, Timing.from_times(runs[0].times))
        grid = Grid()
        for run in runs:
            layout._check_variables(run)
            grid = grid.merge_coordinates(get_spatial_coordinates(run.dataset, layout.dims))
        complex_variables = tuple(
            name
            for name in layout.variables
            if any(run.get_dtype(name).kind == "c" for run in runs)
        )
        return replace(layout, grid=grid, complex_variables=complex_variables)

    @classmethod
    def from_run(cls, snapshots: Snapshots) -> "Layout":
        """Return the layout of one user's run, without normalisations."""
        return cls.from_runs([Run.from_snapshots(snapshots)])

    @property
    def time_step(self) -> float | None:
        """The interval between snapshots, in seconds for dates. None if it is unknown."""
        return self.timing.step.size if self.timing.step else None

    @property
    def uneven(self) -> bool:
        """Whether the first training run was interpolated to `time_step`."""
        return self.timing.uneven

    @property
    def dims(self) -> set[str]:
        """The names of all spatial dimensions."""
        return {dim for dims in self.variables.values() for dim in dims}

    @property
    def column_slices(self) -> dict[str, slice]:
        """The columns of each variable."""
        slices = {}
        start = 0
        for name, dims in self.variables.items():
            slices[name] = slice(start, start + math.prod(dims.values()) * self.count_parts(name))
            start = slices[name].stop
        return slices

    @property
    def column_count(self) -> int:
        """The number of real values in one snapshot."""
        return max(columns.stop for columns in self.column_slices.values())

    def count_parts(self, name: str) -> int:
        """Return the number of columns per cell of the variable `name`."""
        return 2 if name in self.complex_variables else 1

    def align_run(self, run: Run) -> Run:
        """Return `run` with the indexers that put its cells in this layout's order.

        Raises:
            ValueError: The variables, sizes, dtypes or coordinates of `run` differ.
        """
        self._check_variables(run)
        for name in self.variables:
            if run.get_dtype(name).kind == "c" and name not in self.complex_variables:
                raise ValueError(f"{name!r} is complex, but the model was fitted to real values.")
        coordinates = get_spatial_coordinates(run.dataset, self.dims)
        return replace(run, indexers=self.grid.compute_indexers(coordinates))

    def read_matrix(self, run: Run, time_indices: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return the normalised float32 (time, column) matrix of an aligned `run`.

        Only the snapshots at `time_indices` are read. NaN marks a masked cell.
        """
        blocks = []
        for name, dims in self.variables.items():
            values = run.read_variable(name, list(dims), time_indices)
            values = self.normalize_values(name, values.reshape(len(values), -1))
            if name in self.complex_variables:
                values = values.astype(np.complex64, order="C")
                values[np.isnan(values)] = complex(np.nan, np.nan)
                values = values.view(np.float32)
            blocks.append(values)
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def normalize_values(
        self, name: str, values: np.ndarray, cells: slice | int = slice(None)
    ) -> np.ndarray:
        """Apply the normalisation of the variable `name`, if any, to its `values` at `cells`."""
        if name not in self.normalizations:
            return values
        offset, scale = self.normalizations[name].offset, self.normalizations[name].scale
        values = values.astype(np.result_type(float, values, offset))
        values -= offset[cells] if offset.ndim else offset
        values /= scale
        return values

    def flatten(self, snapshots: Snapshots) -> np.ndarray:
        """Return the normalised float32 (time, column) matrix of a user's `snapshots`."""
        return self.read_matrix(self.align_run(Run.from_snapshots(snapshots)))

    def unflatten(
        self, matrix: np.ndarray, *, is_deviation: bool = False
    ) -> dict[str, xr.Variable]:
        """Return the variables in a (time, column) `matrix`, which they may share memory with.

        Normalised variables are returned in double precision. With `is_deviation`, the values are
        scaled but not offset.
        """
        fields = {}
        for name, columns in self.column_slices.items():
            values, dims = matrix[:, columns], self.variables[name]
            if name in self.complex_variables:
                values = np.ascontiguousarray(values, np.float32).view(np.complex64)
            if name in self.normalizations:
                values = values.astype(np.result_type(float, values))
                values *= self.normalizations[name].scale
                if not is_deviation:
                    values += self.normalizations[name].offset
            fields[name] = xr.Variable(("time", *dims), values.reshape(len(values), *dims.values()))
        return fields

    def serialize(self) -> tuple[dict[str, Any], Arrays]:
        """Return the JSON description and the arrays that `deserialize` reads."""
        description = {
            "variables": self.variables,
            "step": self.timing.step.to_dict() if self.timing.step else None,
            "uneven": self.timing.uneven,
            "labels": self.grid.labels,
            "complex_variables": list(self.complex_variables),
            "scales": {name: entry.scale for name, entry in self.normalizations.items()},
        }
        arrays = {f"grid.{name}": values for name, values in self.grid.positions.items()}
        for name, normalization in self.normalizations.items():
            arrays[f"offset.real.{name}"] = np.array(normalization.offset.real)
            if name in self.complex_variables:
                arrays[f"offset.imag.{name}"] = np.array(normalization.offset.imag)
        return description, arrays

    @classmethod
    def deserialize(cls, description: dict[str, Any], arrays: Arrays) -> "Layout":
        """Return the layout that `serialize` wrote. Other entries of `arrays` are ignored."""
        positions = {
            key.removeprefix("grid."): values
            for key, values in arrays.items()
            if key.startswith("grid.")
        }
        normalizations = {}
        for name, scale in description["scales"].items():
            offset = arrays[f"offset.real.{name}"]
            if name in description["complex_variables"]:
                offset = np.asarray(offset + 1j * arrays[f"offset.imag.{name}"])
            normalizations[name] = Normalization(offset, scale)
        step = TimeStep.from_dict(description["step"]) if description["step"] else None
        return cls(
            variables=description["variables"],
            timing=Timing(step, description["uneven"]),
            grid=Grid(positions, description["labels"]),
            complex_variables=tuple(description["complex_variables"]),
            normalizations=normalizations,
        )

    def _check_variables(self, run: Run) -> None:
        actual = run.variables
        if any(actual.get(name) != dims for name, dims in self.variables.items()):
            raise ValueError(f"Expected the variables {self.variables}, but got {actual}.")
