"""One task in one process, on this machine or on Dask."""
