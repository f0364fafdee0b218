"""The cache and saved state: arrays plus JSON, never pickle."""
