"""Saved models of every format and kind. `tests/saved_models/generate.py` writes the fixtures."""

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import uqdyn
from tests.factories import make_valve_table
from tests.saved_models.datasets import MODEL_KINDS
from tests.saved_models.generate import (
    CURRENT_FORMAT_DIRECTORY,
    compute_forecast_arrays,
    get_dataset,
    get_model_kind,
    list_model_paths,
)

MODEL_PATHS = list_model_paths()
# Refitting the regression to five pressure runs takes seconds; the coarse wave covers that kind.
UPDATED_MODEL_PATHS = [
    path
    for path in MODEL_PATHS
    if get_dataset(path).make_update_run and path.stem != "uneven_pressure-regression"
]
# Tolerances for the rounding of another processor.
STD_FRACTION_TOLERANCE = 2e-3  # a fraction of the variable's largest forecast std
FLOAT32_TOLERANCE = 5e-7  # a fraction of the variable's largest absolute value


def format_test_id(path):
    return f"{path.parent.name}/{path.stem}"


def assert_forecast_matches_fixture(model, model_path):
    actual = compute_forecast_arrays(model, model_path)
    with np.load(model_path.with_suffix(".npz")) as archive:
        expected = dict(archive)
    assert list(actual) == list(expected)
    actual_times, expected_times = actual.pop("times"), expected.pop("times")
    if expected_times.dtype.kind in "MU":
        np.testing.assert_array_equal(actual_times, expected_times)
    else:
        np.testing.assert_allclose(actual_times, expected_times, rtol=1e-9)
    for name, values in actual.items():
        variable = name.split("/")[1]
        tolerance = STD_FRACTION_TOLERANCE * np.nanmax(np.abs(expected[f"std/{variable}"]))
        tolerance += FLOAT32_TOLERANCE * np.nanmax(np.abs(expected[f"mean/{variable}"]))
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=tolerance, err_msg=name)


def test_current_format_has_fixture_of_every_kind():
    kinds = {get_model_kind(path) for path in CURRENT_FORMAT_DIRECTORY.glob("*.safetensors")}
    assert kinds == set(MODEL_KINDS), "Run `python -m tests.saved_models.generate`."


@pytest.mark.parametrize("path", MODEL_PATHS, ids=format_test_id)
def test_loaded_model_reproduces_recorded_forecast(path):
    assert_forecast_matches_fixture(uqdyn.load(path, device="cpu"), path)


@pytest.mark.parametrize("path", MODEL_PATHS, ids=format_test_id)
def test_resaved_model_reproduces_recorded_forecast(path, tmp_path):
    model = uqdyn.load(path, device="cpu")
    model.save(tmp_path / "model")
    reloaded = uqdyn.load(tmp_path / "model", device="cpu")
    assert repr(reloaded) == repr(model)
    assert_forecast_matches_fixture(reloaded, path)


@pytest.mark.parametrize("kind", ["grey_box", "state_space"])
def test_loaded_forecaster_retains_settings_and_notes(kind):
    paths = [path for path in MODEL_PATHS if path.stem == f"monthly-{kind}"]
    assert paths
    for path in paths:
        model = uqdyn.load(path)
        assert model.kind == get_model_kind(path)
        assert (model.window, model.horizon, model.inputs) == (24, 6, ["pump"])
        assert any("site" in note for note in model.notes)


@pytest.mark.parametrize("path", UPDATED_MODEL_PATHS, ids=format_test_id)
def test_update_of_loaded_rom_learns_new_run(path):
    model, run = uqdyn.load(path, device="cpu"), get_dataset(path).make_update_run()
    model.update(run, **({"budget": 0.2} if get_model_kind(path) == "updrom" else {}))
    assert model.suggest([1.5, 1.8], steps=4).trained.all()
    mean = model.predict(run.isel(time=slice(40)), steps=12).mean
    relative_error = ((mean - run.interp(time=mean.time)) ** 2).mean() / run.var()
    if isinstance(relative_error, xr.Dataset):
        relative_error = relative_error.to_dataarray().max()
    assert relative_error < 0.05  # the time mean scores about 1, and persistence about 2


def test_failed_write_preserves_existing_model(tmp_path):
    model = uqdyn.fit_forecaster(make_valve_table(), horizon=20, inputs=["valve"])
    path = tmp_path / "model"
    model.save(path)
    code = (
        "import resource, signal, sys, uqdyn; model = uqdyn.load(sys.argv[1]);"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); model.save(sys.argv[1])"
    )
    result = subprocess.run([sys.executable, "-c", code, path], capture_output=True)
    assert b"OSError" in result.stderr
    assert list(tmp_path.iterdir()) == [path]
    assert uqdyn.load(path).equations == model.equations
