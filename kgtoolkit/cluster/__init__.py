"""Running work on a user's Dask cluster, with the large arrays in a folder that all its machines see."""
