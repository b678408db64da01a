"""File input and output. Nothing here depends on a model.

`tables` reads a sensor log into a DataFrame. `snapshots` reads a run of fields into a Dataset, and
writes NetCDF. `downloads` fetches third-party data files, and `dsmts` reads one of them.
"""
