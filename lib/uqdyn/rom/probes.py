"""The map between a row of a probe table and the columns that the probe reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uqdyn.rom.layout import Layout
from uqdyn.rom.prediction import Prediction
from uqdyn.rom.template import OutputTemplate

MAX_PROBE_COUNT = 1000


@dataclass(frozen=True, eq=False)
class Probe:
    """A sensor of `variable` at the flat index `cell`, in the order of `layout`."""

    layout: Layout
    variable: str
    cell: int

    @classmethod
    def from_column(cls, layout: Layout, column: int) -> "Probe":
        """Return the probe that reads `column`."""
        slices = layout.column_slices
        name = next(name for name, columns in slices.items() if column < columns.stop)
        return cls(layout, name, (column - slices[name].start) // layout.count_parts(name))

    @classmethod
    def from_record(cls, forecast: Prediction, record: dict[str, Any]) -> "Probe":
        """Return the probe in the cell of `forecast` nearest to the coordinates in `record`.

        Raises:
            ValueError: `record` lacks a key, or lies outside the grid or in a masked cell.
        """
        layout = forecast.layout
        dims = layout.variables.get(record.get("variable", ""))
        if dims is None or not dims.keys() <= record.keys():
            raise ValueError(
                f"A probe needs a `variable` and its coordinates in {layout.variables}: {record}."
            )
        indices = []
        for dim in dims:
            labels, value = forecast.template.get_labels(dim), record[dim]
            is_numeric = labels.dtype.kind in "fiu"
            if not (labels.min() <= value <= labels.max() if is_numeric else value in labels):
                raise ValueError(f"The probe {record} lies outside the grid along {dim!r}.")
            if is_numeric:
                indices.append(np.abs(labels.to_numpy(float) - value).argmin())
            else:
                indices.append(labels.get_loc(value))
        cell = int(np.ravel_multi_index(indices, tuple(dims.values())))
        probe = cls(layout, record["variable"], cell)
        if np.isnan(forecast.basis.mean[probe.columns]).any():
            raise ValueError(f"The probe {record} lies in a masked cell.")
        return probe

    @property
    def columns(self) -> np.ndarray:
        """The probe's column, or those of its real and imaginary parts."""
        part_count = self.layout.count_parts(self.variable)
        start = self.layout.column_slices[self.variable].start
        return start + self.cell * part_count + np.arange(part_count)

    @property
    def scale(self) -> float:
        """The divisor that normalises the probe's readings."""
        normalization = self.layout.normalizations.get(self.variable)
        return normalization.scale if normalization else 1.0

    def to_record(self, template: OutputTemplate) -> dict[str, Any]:
        """Return the probe's `variable` and its coordinates in the labels of `template`."""
        dims = self.layout.variables[self.variable]
        indices = np.unravel_index(self.cell, tuple(dims.values()))
        coordinates = {
            dim: template.get_labels(dim)[index] for dim, index in zip(dims, indices, strict=True)
        }
        return {"variable": self.variable} | coordinates

    def normalize_readings(self, readings: np.ndarray) -> np.ndarray:
        """Convert complex (step,) `readings` to normalised real (step, column) values.

        Raises:
            ValueError: A reading of a real variable has an imaginary part.
        """
        is_missing = np.isnan(readings)
        if self.variable not in self.layout.complex_variables:
            if readings[~is_missing].imag.any():
                raise ValueError(f"`readings` of the real variable {self.variable!r} are complex.")
            readings = readings.real
        values = self.layout.normalize_values(self.variable, readings, self.cell)
        parts = np.column_stack([values.real, values.imag])[:, : len(self.columns)]
        parts[is_missing] = np.nan
        return parts
