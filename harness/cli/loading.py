"""Loading a dataset for a command that runs no method on it."""

from pathlib import Path
from typing import TYPE_CHECKING

import harness
from harness.cli.output import notify

if TYPE_CHECKING:
    from harness.data.loading import Benchmark


def load(
    name: str,
    data: Path | None,
    protocol: str | None,
    specimen: str | None,
    group_by: str | None,
    skip_unreadable: bool,
    plugins: list[Path] | None,
) -> "Benchmark":
    benchmark = harness.load_benchmark(
        name,
        data=data,
        protocol=protocol,
        specimen=specimen,
        group_by=group_by,
        skip_unreadable=skip_unreadable,
        registry=harness.Registry(plugins or ()),
        jobs=None,
    )
    layout = f" Found {benchmark.layout}." if benchmark.layout else ""
    notify(f"{benchmark.dataset} ({benchmark.copy}), protocol {benchmark.protocol.name}.{layout}")
    return benchmark
