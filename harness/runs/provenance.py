"""What a result was computed with. None of it is part of a run's identity."""

import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from harness.methods.plugins import DISTRIBUTION, Plugin

_PACKAGES = (
    DISTRIBUTION,
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "opencv-python-headless",
    "pillow",
)


def provenance(plugin: Plugin, threads: int) -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "versions": versions,
        "plugin": f"{plugin.name} ({plugin.origin})",
        "cpu": cpu_name(),
        "system": f"{platform.system()} {platform.machine()}",
        "threads": threads,
    }


def cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
