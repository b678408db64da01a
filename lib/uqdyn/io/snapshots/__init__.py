"""Reading and writing fields. `reader.read_snapshots` passes a file through these stages.

1. `formats` opens it as a `contents.FileContents`, using `hdf5` for HDF5, NetCDF-4 and MATLAB v7.3.
   Where the format allows, arrays are `lazy` variables, which are read one block at a time.
2. `cf` unpacks the values and masks the missing ones.
3. `dimensions` identifies the time axis, and names the axes of bare arrays.
4. `single_file` classifies the variables as fields, times, coordinates and parameters, decodes the
   times with `cf`, and omits unwritten steps.
5. For a run in several files, `file_series` orders their steps and concatenates them lazily.

`netcdf_writer` writes a forecast, without the attributes that describe only the source file.
"""
