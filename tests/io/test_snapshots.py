"""Reading one file in each format."""

import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import savemat
from scipy.sparse import eye_array

import uqdyn
from tests.factories import make_wave_run

RUN = make_wave_run(1.5, 30)
ARRAYS = {
    "u": RUN.u.values.T,
    "v": RUN.v.values.T,
    "t": RUN.time.values,
    "x": RUN.x.values,
    "speed": 1.5,
}


def write_hdf5(path, arrays, **options):
    with h5py.File(path, "w", **options) as file:
        for name, array in arrays.items():
            file[name] = array


WRITERS = {
    "run.nc": lambda path: RUN.to_netcdf(path, engine="h5netcdf"),
    "classic.nc": lambda path: RUN.rename(time="Time").to_netcdf(path, engine="scipy"),
    "run.h5": lambda path: write_hdf5(path, ARRAYS),
    "run.npz": lambda path: np.savez(path, **ARRAYS),
    "old.mat": lambda path: savemat(path, ARRAYS),
    # MATLAB's v7.3 is HDF5 after a header, with the axes reversed and never fewer than two.
    "new.mat": lambda path: write_hdf5(
        path, {k: np.atleast_2d(v).T for k, v in ARRAYS.items()}, userblock_size=512
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_all_formats_give_equal_runs(tmp_path, name):
    WRITERS[name](tmp_path / name)
    run = uqdyn.read_snapshots(tmp_path / name)
    xr.testing.assert_equal(run.transpose("time", "x"), RUN)
    assert list(uqdyn.read_snapshots(tmp_path / name, variables=["v"])) == ["v"]


def test_bare_array_requires_time_axis_and_is_memory_mapped(tmp_path):
    np.save(tmp_path / "run.npy", ARRAYS["u"])
    with pytest.raises(ValueError, match=r"run.npy: which axis .* `time_axis`"):
        uqdyn.read_snapshots(tmp_path / "run.npy")
    run = uqdyn.read_snapshots(tmp_path / "run.npy", time_axis=-1)
    assert not run.field.values.flags.writeable
    np.testing.assert_array_equal(run.field.transpose("time", ...), RUN.u)


@pytest.mark.parametrize(
    ("write", "options", "message"),
    [
        (lambda path: path.write_text("notes"), {}, "isn't NetCDF"),
        (lambda path: write_hdf5(path, {"u": np.ones((5, 5)), "t": range(5)}), {}, "`time_axis`"),
        (
            lambda path: write_hdf5(path, {"u": np.ones((5, 3)), "mesh/cells": np.ones((9, 3))}),
            {"time_axis": 0},
            "`variables`",
        ),
        (lambda path: RUN.rename(time="step").to_netcdf(path, engine="h5netcdf"), {}, "`time`"),
        (WRITERS["run.nc"], {"variables": ["w"]}, "no 'w'"),
    ],
)
def test_ambiguous_file_error_names_option(tmp_path, write, options, message):
    write(tmp_path / "run")
    with pytest.raises(ValueError, match=message):
        uqdyn.read_snapshots(tmp_path / "run", **options)


@pytest.mark.parametrize("shape", [(24,), (4, 6), (2, 3, 4)])
def test_dated_run_with_any_space_rank_is_forecast(tmp_path, shape):
    dates = pd.date_range("2020-01-01", periods=210, freq="6h")
    values = make_wave_run(1.5, 210).u.values.reshape(-1, *shape)
    run = xr.Dataset({"u": (("time", *"xyz"[: len(shape)]), values)}, {"time": dates})
    run.isel(time=slice(200)).to_netcdf(tmp_path / "run.nc", engine="h5netcdf")
    history = uqdyn.read_snapshots(tmp_path / "run.nc")
    xr.testing.assert_allclose(
        uqdyn.fit_rom(history).predict(history, steps=10).mean,
        run.isel(time=slice(200, None)),
        atol=1e-3,
    )


def write_matlab73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in arrays.items():
            is_text = isinstance(value, str)
            array = np.atleast_2d(np.uint16(list(map(ord, value))) if is_text else value).T
            if array.dtype.kind == "c":
                array = np.rec.fromarrays([array.real, array.imag], names=["real", "imag"])
            file[name] = array
            file[name].attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")


@pytest.mark.parametrize("write", [savemat, write_matlab73])
def test_text_nan_and_time_scalars_are_not_parameters(tmp_path, write):
    scalars = {"case": "A", "title": "x" * 30, "unset": np.nan, "time": 7.0, "T": 300.0}
    write(tmp_path / "run.mat", ARRAYS | scalars)
    run = uqdyn.read_snapshots(tmp_path / "run.mat")
    assert {name for name in run.coords if not run[name].ndim} == {"speed", "T"}
    np.testing.assert_array_equal(run.time, RUN.time)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("old.mat", savemat),
        ("new.mat", write_matlab73),
        ("run.h5", write_hdf5),
        ("run.npy", lambda path, arrays: np.save(path, arrays["field"])),
    ],
)
def test_complex_field_is_preserved(tmp_path, name, write):
    expected = ARRAYS["u"] + 1j * ARRAYS["v"]
    write(tmp_path / name, {"field": expected})
    field = uqdyn.read_snapshots(tmp_path / name, time_axis=1).field.transpose(..., "time")
    np.testing.assert_array_equal(field.isel(time=[7, 2]), expected[:, [7, 2]])


def test_matlab_struct_members_are_read(tmp_path):
    savemat(tmp_path / "run.mat", {"data": {"fields": {"u": ARRAYS["u"]}, "t": ARRAYS["t"]}})
    run = uqdyn.read_snapshots(tmp_path / "run.mat")
    np.testing.assert_array_equal(run["data.fields.u"], ARRAYS["u"])
    np.testing.assert_array_equal(run.time, RUN.time)
    assert list(uqdyn.read_snapshots(tmp_path / "run.mat", variables=["u"])) == ["u"]


def test_sparse_matrix_is_skipped_and_error_names_cause(tmp_path):
    savemat(tmp_path / "run.mat", ARRAYS | {"mass": eye_array(30).tocsc()})
    assert list(uqdyn.read_snapshots(tmp_path / "run.mat")) == ["u", "v"]
    with pytest.raises(ValueError, match="'mass' is a sparse matrix"):
        uqdyn.read_snapshots(tmp_path / "run.mat", variables=["mass"])


@pytest.mark.parametrize("name", [*WRITERS, "run.npy"])
def test_truncated_file_error_names_cause(tmp_path, name):
    path = tmp_path / name
    WRITERS.get(name, lambda path: np.save(path, ARRAYS["u"]))(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=f"{name}: .*truncated"):
        uqdyn.read_snapshots(path)


@pytest.mark.parametrize("has_space_scale", [False, True])
def test_dimension_scales_identify_axes_of_square_field(tmp_path, has_space_scale):
    values = np.arange(25.0).reshape(5, 5)
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file["tasks/u"] = values
        scales = [("iteration", 1, 10), ("sim_time", 1, 0.5), ("x", 0, 2.0)]
        for name, axis, spacing in scales[: 2 + has_space_scale]:
            file[f"scales/{name}"] = spacing * np.arange(5)
            file[f"scales/{name}"].make_scale(name)
            file["tasks/u"].dims[axis].attach_scale(file[f"scales/{name}"])
    run = uqdyn.read_snapshots(tmp_path / "run.h5", variables=["u"])
    np.testing.assert_array_equal(run.u.transpose(..., "time"), values)
    np.testing.assert_array_equal(run.time, 0.5 * np.arange(5))
    assert ("x" in run.coords) == has_space_scale


def test_large_file_is_read_lazily_and_pickled_by_reference(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        field = file.create_dataset("u", (10**7, 10**4), "i2", chunks=(1, 10**4))
        field.attrs["scale_factor"] = 0.5
        field[5] = 6
    run = uqdyn.read_snapshots(tmp_path / "run.h5", time_axis=0)
    copied = pickle.loads(pickle.dumps(run.copy(deep=True)))
    np.testing.assert_array_equal(copied.u[4:6, 0], [0, 3])
