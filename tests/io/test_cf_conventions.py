"""Reading NetCDF files by the CF conventions, with the netCDF4 library as the reference."""

import cftime
import netCDF4
import numpy as np
import pytest

import uqdyn

FORMATS = ["NETCDF3_CLASSIC", "NETCDF4"]
VALUES = np.arange(24).reshape(6, 4)


def create_file(path, file_format="NETCDF4", *, time_name="time", times=range(6), **time_attrs):
    file = netCDF4.Dataset(path, "w", format=file_format)
    file.createDimension(time_name, None)
    file.createDimension("x", 4)
    file.createVariable(time_name, "f8", (time_name,)).setncatts(time_attrs)
    file[time_name][:] = list(times)
    return file


def add_variable(group, name, dims, values, dtype="f8", **attrs):
    variable = group.createVariable(name, dtype, dims, fill_value=attrs.pop("_FillValue", None))
    variable.setncatts(attrs)
    variable.set_auto_maskandscale(False)
    variable[...] = values


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize(
    ("dtype", "marker", "attrs"),
    [
        *[(dtype, netCDF4.default_fillvals[dtype], {}) for dtype in ("f4", "f8", "i2", "i4")],
        ("f4", -999, {"_FillValue": -999}),
        ("f4", 1e20, {"missing_value": np.float32(1e20)}),
        ("i2", -2, {"_FillValue": -1, "missing_value": np.int16([-3, -2])}),
        ("f8", -1, {"valid_min": 0.0}),
        ("f8", 24, {"valid_max": 23.0}),
        ("i2", 31, {"valid_range": np.int16([0, 30]), "scale_factor": 0.1, "add_offset": 1e5}),
        ("i2", -32767, {"scale_factor": np.float32(0.5)}),
        ("i1", -1, {"_Unsigned": "true", "_FillValue": -1, "scale_factor": 2.0}),
        ("i1", -5, {"_Unsigned": "true", "_FillValue": -1, "valid_range": np.int8([0, -6])}),
    ],
)
def test_decoding_matches_netcdf4(tmp_path, file_format, dtype, marker, attrs):
    stored = VALUES.astype(dtype)
    stored[:, 1] = marker
    if "_Unsigned" in attrs:
        stored[:, 2] = -100
    with create_file(tmp_path / "run.nc", file_format) as file:
        add_variable(file, "u", ("time", "x"), stored, dtype, **attrs)
    with netCDF4.Dataset(tmp_path / "run.nc") as file:
        expected = file["u"][:].astype(float).filled(np.nan)
    field = uqdyn.read_snapshots(tmp_path / "run.nc").u
    assert np.isnan(expected).sum() == 6
    np.testing.assert_array_equal(field, expected)
    assert not field.attrs


def test_float_valid_range_of_packed_variable_may_be_unpacked(tmp_path):
    attrs = {"scale_factor": 0.01, "add_offset": 300.0, "valid_range": [150.0, 300.195]}
    with create_file(tmp_path / "run.nc") as file:
        add_variable(file, "u", ("time", "x"), VALUES[::-1], "i2", **attrs)
    field = uqdyn.read_snapshots(tmp_path / "run.nc").u
    np.testing.assert_array_equal(field.isnull(), VALUES[::-1] >= 20)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize(("time_count", "u_count", "v_count"), [(6, 4, 4), (4, 5, 5), (5, 5, 4)])
def test_unwritten_trailing_steps_are_dropped(tmp_path, file_format, time_count, u_count, v_count):
    times = range(time_count)
    with create_file(
        tmp_path / "run.nc", file_format, times=times, units="days since 2000-1-1"
    ) as file:
        for name, count in ("u", u_count), ("v", v_count), ("unused", 0):
            file.createVariable(name, "f4", ("time", "x"))[:count] = VALUES[:count]
    run = uqdyn.read_snapshots(tmp_path / "run.nc")
    assert list(run) == ["u", "v"]
    np.testing.assert_array_equal(run.u, VALUES[:4])
    assert run.time[-1] == np.datetime64("2000-01-04")


@pytest.mark.parametrize(
    ("units", "calendar", "times", "expected"),
    [
        ("days since 2000-02-25", "noleap", range(6), cftime.DatetimeNoLeap(2000, 3, 2)),
        ("days since 2000-02-25", "360_day", range(6), cftime.Datetime360Day(2000, 2, 30)),
        ("months since 2000-01-01", "360", np.arange(6) + 0.5, cftime.Datetime360Day(2000, 6, 16)),
        ("months since 2000-10-15", "standard", range(6), np.datetime64("2001-03-15")),
        ("months since 2000-01-31", "noleap", range(6), cftime.DatetimeNoLeap(2000, 6, 30)),
        ("years since 1990-01-01", "standard", range(6), np.datetime64("1995-01-01")),
        ("years since 1990-01-01", "standard", np.arange(6) / 12, np.datetime64("1990-06-01")),
        ("seconds since start", "standard", range(6), 5.0),
    ],
)
def test_calendar_and_units_are_decoded(tmp_path, units, calendar, times, expected):
    with create_file(tmp_path / "run.nc", times=times, units=units, calendar=calendar) as file:
        add_variable(file, "u", ("time", "x"), VALUES)
    assert uqdyn.read_snapshots(tmp_path / "run.nc").time.values[-1] == expected


def test_unknown_calendar_error_names_calendar(tmp_path):
    with create_file(tmp_path / "run.nc", units="days since 2000-01-01", calendar="mars") as file:
        add_variable(file, "u", ("time", "x"), VALUES)
    with pytest.raises(ValueError, match=r"run.nc: .*calendar='mars'"):
        uqdyn.read_snapshots(tmp_path / "run.nc")


@pytest.mark.parametrize(
    "attrs", [{"axis": "T"}, {"standard_name": "time"}, {"units": "hours since 2000-01-01"}]
)
def test_time_is_identified_by_attributes(tmp_path, attrs):
    with create_file(tmp_path / "run.nc", time_name="record", **attrs) as file:
        add_variable(file, "u", ("record", "x"), VALUES)
        add_variable(file, "t", ("x",), VALUES[0])
    assert uqdyn.read_snapshots(tmp_path / "run.nc").u.dims == ("time", "x")


@pytest.mark.parametrize("file_format", FORMATS)
def test_bounds_and_grid_mapping_are_neither_fields_nor_parameters(tmp_path, file_format):
    with create_file(tmp_path / "run.nc", file_format, climatology="time_range") as file:
        file.createDimension("vertex", 2)
        add_variable(file, "time_range", ("time", "vertex"), VALUES[:, :2])
        add_variable(file, "crs", (), 0, "i4")
        add_variable(file, "speed", (), 3, "i4")
        add_variable(file, "latitude", ("x",), VALUES[0])
        add_variable(file, "u", ("time", "x"), VALUES, grid_mapping="crs", coordinates="latitude")
    run = uqdyn.read_snapshots(tmp_path / "run.nc")
    assert set(run.coords) == {"time", "speed", "latitude"}
    assert set(run.data_vars) == {"u", "crs"}


def test_group_inherits_coordinates_from_parent(tmp_path):
    with create_file(tmp_path / "run.nc", times=np.arange(6) / 4) as file:
        add_variable(file, "x", ("x",), VALUES[1])
        add_variable(file.createGroup("case/flow"), "u", ("time", "x"), VALUES)
    run = uqdyn.read_snapshots(tmp_path / "run.nc")
    np.testing.assert_array_equal(run.u, VALUES)
    np.testing.assert_array_equal(run.time, np.arange(6) / 4)
    np.testing.assert_array_equal(run.x, VALUES[1])


@pytest.mark.parametrize("second_spacing", [1, 2])
def test_groups_share_time_only_if_values_are_equal(tmp_path, second_spacing):
    with netCDF4.Dataset(tmp_path / "run.nc", "w") as file:
        file.createDimension("x", 4)
        for name, spacing in ("air", 1), ("water", second_spacing):
            group = file.createGroup(name)
            group.createDimension("time", 6)
            add_variable(group, "time", ("time",), spacing * np.arange(6))
            add_variable(group, "u", ("time", "x"), VALUES)
    run = uqdyn.read_snapshots(tmp_path / "run.nc", time="water.time")
    assert list(run) == (["air.u", "water.u"] if second_spacing == 1 else ["water.u"])
    assert run.time[-1] == 5 * second_spacing


def test_static_integer_array_keeps_dtype(tmp_path):
    with create_file(tmp_path / "run.nc") as file:
        file.createDimension("cell", 6)
        add_variable(file, "connectivity", ("cell", "x"), VALUES, "i4")
        add_variable(file, "u", ("time", "x"), VALUES)
    assert uqdyn.read_snapshots(tmp_path / "run.nc").connectivity.dtype == np.int32


@pytest.mark.parametrize("file_format", FORMATS)
def test_character_arrays_are_labels_and_never_times(tmp_path, file_format):
    labels = np.array([b"ux", b"uy", b"uz", b"pr"])
    with netCDF4.Dataset(tmp_path / "run.nc", "w", format=file_format) as file:
        for dim, size in ("Time", 6), ("component", 4), ("length", 2):
            file.createDimension(dim, size)
        characters = labels.view("S1").reshape(4, 2)
        add_variable(file, "component", ("component", "length"), characters, "S1")
        add_variable(file, "Times", ("Time", "length"), np.full((6, 2), b"a"), "S1")
        add_variable(file, "u", ("Time", "component"), VALUES)
    run = uqdyn.read_snapshots(tmp_path / "run.nc")
    assert set(run.variables) == {"u", "component"}
    np.testing.assert_array_equal(run.component, labels)
