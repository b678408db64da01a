import numpy as np
import pandas as pd
import pytest
import xarray as xr

import uqdyn
from tests.rom.helpers import (
    COMPONENTS,
    HISTORY,
    STEP_COUNT,
    X,
    make_vector_run,
    reduce_data,
    reload_model,
)
from uqdyn.rom.preprocessing import append_runs


def test_history_is_aligned_by_label(vector_rom, tmp_path):
    order = {"component": [2, 0, 1], "x": np.roll(np.arange(len(X)), 5)}
    history = make_vector_run().isel(HISTORY)
    expected = vector_rom.predict(history, steps=STEP_COUNT)
    actual = reload_model(vector_rom, tmp_path).predict(history.isel(order), steps=STEP_COUNT)
    xr.testing.assert_identical(actual.mean, expected.mean.isel(order))
    probes = uqdyn.place_probes(expected, 3)
    pd.testing.assert_frame_equal(uqdyn.place_probes(actual, 3), probes)
    assimilated = [
        uqdyn.assimilate(forecast, probes, [[1, 2, 3]], noise=1) for forecast in (actual, expected)
    ]
    xr.testing.assert_identical(assimilated[0].mean, assimilated[1].mean.isel(order))


@pytest.mark.parametrize("labels", [["u", "v", "p"], ["u", "u", "w"], [0, 1, 2]])
def test_different_labels_raise(vector_rom, labels):
    with pytest.raises(ValueError, match="grids differ along 'component'"):
        vector_rom.predict(make_vector_run().assign_coords(component=labels), steps=1)


@pytest.mark.parametrize("labels", [COMPONENTS, [9_000_002, 9_000_001, 9_000_003]])
def test_further_runs_and_weights_are_aligned_by_label(labels):
    run = make_vector_run().assign_coords(component=labels)
    order = {"component": [1, 2, 0]}
    data = reduce_data([run, run.isel(order)])
    data = append_runs(data, run.isel(order), None, modes_per_run=4, min_length=16)
    np.testing.assert_allclose(data.states[1:], [data.states[0]] * 2, atol=1e-5)
    weights = xr.DataArray([1.0, 2.0, 4.0], {"component": labels}).isel(order)
    for argument in weights, weights.to_series():
        np.testing.assert_allclose(reduce_data(run, weights=argument).basis.weights[:3], [1, 2, 4])


def test_adjacent_integer_labels_are_distinct():
    run = make_vector_run().assign_coords(component=[9_000_001, 9_000_002, 9_000_003])
    with pytest.raises(ValueError, match="expected 9000001"):
        reduce_data([run, run.assign_coords(component=run.component + 1)])
