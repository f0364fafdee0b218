"""The cache and saved state: arrays plus JSON, never pickle."""

from harness.state.saving import read_state, saveable, write_state

__all__ = ["read_state", "saveable", "write_state"]
