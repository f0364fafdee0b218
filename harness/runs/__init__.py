"""Settings become a plan, whose folds run here or on Dask and are stored."""
