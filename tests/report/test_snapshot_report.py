"""The snapshot report's scores, plots and forecast files."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import uqdyn
from tests.factories import make_wave_run
from uqdyn.io.snapshots.netcdf_writer import write_netcdf
from uqdyn.report import snapshots

RUN = make_wave_run(1.5, 100)
HISTORY_LENGTH = 90


def write_run_forecast(run, path):
    history = run.isel(time=slice(HISTORY_LENGTH))
    model = uqdyn.fit_rom(history)
    forecast = model.predict(history, steps=10)
    snapshots.write_forecast(forecast, history, path)
    return model, forecast


def test_forecast_attributes_describe_output(tmp_path):
    source = xr.Dataset({"u": RUN.u + 1e5, "u_lower": RUN.v, "crs": 0})
    source.u.attrs = {
        "units": "Pa",
        "valid_range": np.int16([-32000, 32000]),
        "actual_range": [0.0, 1.0],
        "grid_mapping": "crs",
        "cell_measures": "area: absent",
    }
    source["time"] = ("time", np.arange(100), {"units": "days since 2000-01-01", "bounds": "gone"})
    packing = {"dtype": "i2", "scale_factor": 1e-4, "add_offset": 1e5, "_FillValue": -32767}
    source.to_netcdf(tmp_path / "run.nc", engine="h5netcdf", encoding={"u": packing})
    write_run_forecast(uqdyn.read_snapshots(tmp_path / "run.nc"), tmp_path / "forecast.nc")
    with netCDF4.Dataset(tmp_path / "forecast.nc") as file:
        for name in "u", "u_lower":
            values = file[name][:].filled(np.nan)
            np.testing.assert_allclose(values, source[name][HISTORY_LENGTH:], rtol=0, atol=0.02)
        assert file["u"].ancillary_variables == "u_lower_2 u_upper"
        assert (file["u_lower_2"][:] < file["u_upper"][:]).all()
        assert set(file["u"].ncattrs()) == {
            "_FillValue",
            "ancillary_variables",
            "coordinates",
            "grid_mapping",
            "units",
        }
        assert set(file["time"].ncattrs()) == {"units", "calendar"}
        assert file["time"].calendar == "standard"


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_complex_run_with_cf_calendar_is_scored_plotted_and_written(tmp_path, calendar):
    dates = xr.date_range("2000-01-01", periods=100, freq="MS", calendar=calendar, use_cftime=True)
    run = xr.Dataset({"psi": RUN.u + 1j * RUN.v, "probe": RUN.u[:, 3].drop_vars("x")})
    run = run.assign_coords(time=dates)
    model, forecast = write_run_forecast(run, tmp_path / "forecast.nc")
    with netCDF4.Dataset(tmp_path / "forecast.nc", auto_complex=True) as file:
        np.testing.assert_allclose(file["psi"][:], run.psi[HISTORY_LENGTH:], atol=0.02)
        time = file["time"]
        assert list(netCDF4.num2date(time[:], time.units, time.calendar)) == list(dates[90:])
    np.testing.assert_array_equal(
        uqdyn.read_snapshots(tmp_path / "forecast.nc").psi, forecast.mean.psi
    )

    scores = snapshots.score_forecast(model, run, HISTORY_LENGTH).loc["psi"]
    expected = (abs(run.psi[HISTORY_LENGTH:] - run.psi[HISTORY_LENGTH - 1]) ** 2).mean("x")
    np.testing.assert_allclose(scores["last snapshot"], expected[scores.index - 1], rtol=1e-5)
    assert (scores["forecast"] < 0.01 * scores["last snapshot"]).all()

    field_axes, probe_axes = Figure().subplots(2)
    snapshots.plot_field(field_axes, forecast.mean.psi, "psi")
    snapshots.plot_field(probe_axes, forecast.mean.probe, "probe")
    np.testing.assert_array_equal(field_axes.lines[0].get_ydata(), forecast.mean.psi[-1].real)
    assert probe_axes.lines[0].get_xdata()[1] == (dates[91] - dates[90]).days


def test_illegal_names_are_replaced_without_collisions(tmp_path):
    names = ["a/b", "a_b", "<b>v", "trailing ", "θ"]
    dataset = xr.Dataset({name: ("x/L", [index, 9.0]) for index, name in enumerate(names)})
    write_netcdf(dataset.assign_attrs({"is/valid": True, "options": {}}), tmp_path / "out.nc")
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert list(file.variables) == ["a_b_2", "a_b", "var_<b>v", "trailing", "θ"]
        for index, (name, variable) in enumerate(file.variables.items()):
            assert getattr(variable, "original_name", name) == names[index]
            assert variable[0] == index
        assert file.ncattrs() == ["is_valid"]
