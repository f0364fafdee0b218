"""Loading a dataset for a command that runs no method on it."""

import harness
from harness.cli.options import Loading
from harness.cli.output import notify


def load(name: str, registry: "harness.Registry", loading: Loading) -> "harness.Benchmark":
    benchmark = harness.load_benchmark(name, registry=registry, jobs=None, **loading)
    layout = f" Found {benchmark.layout}." if benchmark.layout else ""
    notify(f"{benchmark.dataset} ({benchmark.copy}), protocol {benchmark.protocol.name}.{layout}")
    return benchmark
