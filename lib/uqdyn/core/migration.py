"""The migration of saved models from formats 1 and 2 to the current format.

It works on the stored keys alone, so that it is independent of the models' classes.
"""

from typing import Any

import numpy as np

from uqdyn.core.serialization import Arrays

Description = dict[str, Any]

# Format 2 didn't store the hybrid Transformer's architecture. All its networks had these sizes.
FORMAT_2_NETWORK_SIZES = {
    "width": 64,
    "feed_forward": 128,
    "layers": 6,
    "heads": 8,
    "dropout": 0.1,
    "lstm_width": 128,
    "splines": 24,
}


def migrate_model(
    description: Description, arrays: Arrays, format_version: int
) -> tuple[Description, Arrays]:
    """Convert a model's `description` and `arrays` from `format_version` to the current format."""
    if format_version == 1:
        arrays = arrays | _create_missing_format_1_arrays()
    if format_version > 2:
        return description, arrays
    if description["model"] == "forecaster":
        return _migrate_format_2_forecaster(description, arrays)
    return _migrate_format_2_rom(description, arrays)


def migrate_stored_description(description: Description) -> Description:
    """Return the description of a ROM in a stored training result, in the current format.

    Stored results carry no format version. Those of format 2 are recognised by their layout.
    """
    if "time_step" in description["layout"]:
        return _migrate_format_2_rom(description, {})[0]
    return description


def _create_missing_format_1_arrays() -> Arrays:
    """Return an empty calibration and a zero residual variance, which format 1 didn't store."""
    return {
        "calibration.points": np.empty((0, 0)),
        "calibration.within": np.empty(0),
        "calibration.across": np.empty(0),
        "missed": np.zeros(1),
    }


def _migrate_format_2_rom(description: Description, arrays: Arrays) -> tuple[Description, Arrays]:
    """Convert the layout, which had a fixed time step and one (offset, scale) per variable."""
    layout = description["layout"]
    units = layout.get("units", {})
    offsets = {f"offset.real.{name}": np.array(offset) for name, (offset, _) in units.items()}
    layout = {
        "variables": layout["variables"],
        "step": {"size": layout["time_step"]} if layout["time_step"] else None,
        "uneven": layout.get("uneven", False),
        "labels": {},
        "complex_variables": [],
        "scales": {name: scale for name, (_, scale) in units.items()},
    }
    return description | {"layout": layout}, arrays | offsets


def _migrate_format_2_forecaster(
    description: Description, arrays: Arrays
) -> tuple[Description, Arrays]:
    """Merge the schema's "step" and "calendar", and add a Transformer's architecture."""
    settings = description["settings"]
    schema = dict(settings["schema"])
    size, frequency = schema.pop("step"), schema.pop("calendar")
    schema["time_step"] = None if size is None else {"size": size, "frequency": frequency}
    if settings["kind"] in ("hybrid", "transformer"):
        # The embedding's weight has shape (width, patch length × channel count).
        channel_count = arrays["model.shape"][2]
        patch_length = arrays["model.weights.encoder.embed.weight"].shape[1] // channel_count
        sizes = FORMAT_2_NETWORK_SIZES | {"patch": patch_length}
        arrays = arrays | {f"model.sizes.{key}": np.asarray(size) for key, size in sizes.items()}
    return description | {"settings": settings | {"schema": schema}}, arrays
