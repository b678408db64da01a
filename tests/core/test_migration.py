"""Descriptions and arrays of formats 1 and 2 convert to the current format."""

import numpy as np
import pytest

from uqdyn.core.migration import migrate_model, migrate_stored_description

FORMAT_2_ROM = {
    "model": "rom",
    "layout": {"variables": ["p"], "time_step": 0.5, "units": {"p": [1e5, 20.0]}},
}


def test_rom_units_become_offsets_and_scales():
    description, arrays = migrate_model(FORMAT_2_ROM, {"basis": np.ones(2)}, 2)
    assert description["layout"]["scales"] == {"p": 20.0}
    assert description["layout"]["step"] == {"size": 0.5}
    np.testing.assert_equal(arrays, {"basis": np.ones(2), "offset.real.p": 1e5})


def test_format_1_gains_empty_calibration():
    _, arrays = migrate_model(FORMAT_2_ROM, {}, 1)
    assert arrays["calibration.points"].size == 0
    assert arrays["missed"].tolist() == [0]


@pytest.mark.parametrize(
    ("step", "expected"), [(None, None), (86_400, {"size": 86_400, "frequency": "B"})]
)
def test_forecaster_gains_time_step_and_patch_length(step, expected):
    settings = {"kind": "hybrid", "schema": {"step": step, "calendar": "B"}}
    arrays = {
        "model.shape": np.array([40, 10, 3]),
        "model.weights.encoder.embed.weight": np.zeros((64, 15)),
    }
    description, arrays = migrate_model({"model": "forecaster", "settings": settings}, arrays, 2)
    assert description["settings"]["schema"] == {"time_step": expected}
    assert (arrays["model.sizes.patch"], arrays["model.sizes.width"]) == (5, 64)


def test_stored_description_is_migrated_once():
    migrated = migrate_stored_description(FORMAT_2_ROM)
    assert migrated == migrate_model(FORMAT_2_ROM, {}, 2)[0]
    assert migrate_stored_description(migrated) == migrated
    assert migrate_model(migrated, {}, 3) == (migrated, {})
