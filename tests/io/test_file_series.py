"""Reading a run that is stored as several files."""

import h5py
import numpy as np
import pytest
import xarray as xr
from scipy.io import savemat

import uqdyn
from tests.factories import make_wave_run

RUN = make_wave_run(1.5, 12)


def get_step_arrays(index):
    step = RUN.isel(time=index)
    return {name: step[name].values for name in ("u", "v", "x", "speed")} | {"iteration": index}


def write_hdf5_step(path, index):
    with h5py.File(path, "w") as file:
        file.update(get_step_arrays(index))
        file.attrs["time"] = RUN.time.values[index]


STEP_WRITERS = {
    "scalar.nc": lambda path, index: RUN.isel(time=index).to_netcdf(path, engine="h5netcdf"),
    "record.nc": lambda path, index: RUN.isel(time=[index]).to_netcdf(path, engine="scipy"),
    "detached.nc": lambda path, index: (
        RUN.isel(time=index, drop=True)
        .assign_coords(time=RUN.time.values[[index]])
        .to_netcdf(path, engine="h5netcdf")
    ),
    "step.h5": write_hdf5_step,
    "step.npz": lambda path, index: np.savez(path, t=RUN.time[index], **get_step_arrays(index)),
    "step.mat": lambda path, index: savemat(
        path, get_step_arrays(index) | {"t": RUN.time.values[index]}
    ),
}


@pytest.mark.parametrize("name", STEP_WRITERS)
def test_steps_are_ordered_by_stored_time(tmp_path, name):
    for index in range(12):
        STEP_WRITERS[name](tmp_path / f"{5 * index % 12}_{name}", index)
    run = uqdyn.read_snapshots(tmp_path)
    xr.testing.assert_equal(run, RUN)
    xr.testing.assert_equal(run.u[[9, 2], [3, 1]], RUN.u[[9, 2], [3, 1]])
    xr.testing.assert_equal(run.u[4, 2], RUN.u[4, 2])


def test_steps_without_times_are_in_natural_order(tmp_path):
    for index in range(12):
        np.save(tmp_path / f"step_{index}.npy", RUN.u[index])
    for source in tmp_path, tmp_path / "step_*.npy", sorted(tmp_path.iterdir()):
        run = uqdyn.read_snapshots(source)
        np.testing.assert_array_equal(run.field, RUN.u)
        assert "time" not in run.coords
    (tmp_path / "step_2.npy").unlink()
    np.testing.assert_array_equal(uqdyn.read_snapshots(tmp_path).time[:4], [0, 1, 3, 4])


def test_multistep_files_are_concatenated_lazily(tmp_path):
    for name, steps in ("a.nc", slice(5, None)), ("b.nc", slice(5)):
        RUN.isel(time=steps).transpose().to_netcdf(tmp_path / name, engine="h5netcdf")
    run = uqdyn.read_snapshots(tmp_path, variables=["v"])
    xr.testing.assert_equal(run, RUN[["v"]])
    (tmp_path / "a.nc").unlink()
    np.testing.assert_array_equal(run.v[:5], RUN.v[:5])
    with pytest.raises(FileNotFoundError, match=r"a\.nc"):
        run.v[5].load()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (RUN.isel(time=0), r"0.nc and .*1.nc both hold the time"),
        (RUN.isel(time=1, x=slice(5)), r"1.nc has the fields .*\(5,\)"),
        (RUN.isel(time=1).drop_vars("v"), r"1.nc has the fields"),
        (RUN.isel(time=1, drop=True), r"1.nc has .* no times"),
        (RUN.isel(time=1).assign_coords(x=RUN.x.values + 1), r"1.nc: the coordinate 'x' differs"),
    ],
)
def test_inconsistent_file_is_named_in_error(tmp_path, step, message):
    RUN.isel(time=0).to_netcdf(tmp_path / "0.nc", engine="h5netcdf")
    step.to_netcdf(tmp_path / "1.nc", engine="h5netcdf")
    with pytest.raises(ValueError, match=message):
        uqdyn.read_snapshots(tmp_path)


def test_pattern_without_matches_raises(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"step_\*.nc"):
        uqdyn.read_snapshots(tmp_path / "step_*.nc")
