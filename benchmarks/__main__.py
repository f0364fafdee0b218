import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import cv2
import typer
from threadpoolctl import threadpool_limits

from benchmarks import (
    commands,
    finetune,
    forest,
    kmeans,
    lasso,
    oriented,
    pipeline,
    predicting,
    preparation,
    runtimes,
    scaling,
    search,
    sift,
    svm,
)
from benchmarks.common import Comparison, Inputs, Skipped
from harness import HarnessError
from harness.runs.fitting import cpu_name
from harness.text import suggestion

BENCHMARKS = {
    module.__name__.split(".")[-1]: module.run
    for module in (
        preparation,
        sift,
        oriented,
        search,
        kmeans,
        lasso,
        forest,
        svm,
        pipeline,
        finetune,
        predicting,
        runtimes,
        scaling,
    )
} | {"first-run": commands.first_run, "ldc": commands.ldc, "probe": commands.probe}
_ONLY_BY_NAME = {"ept54": commands.ldc_at_full_size}
_NAMED = BENCHMARKS | _ONLY_BY_NAME


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(_NAMED))] = None,
    data: Annotated[Path | None, typer.Option(help="Default: $HARNESS_DATA/flowers17.")] = None,
    vlfeat: Annotated[Path | None, typer.Option(help="libvl.so. Default: search for it.")] = None,
    release: Annotated[
        Path | None, typer.Option(help="A Python in which an earlier harness is installed.")
    ] = None,
    threads: int = os.cpu_count() or 1,
) -> None:
    """Time each stage beside its peer on Flowers17. Run it on an otherwise idle machine."""
    for name in set(names or ()) - set(_NAMED):
        raise typer.BadParameter(f"There is no benchmark {name}.{suggestion(name, _NAMED)}")
    cv2.setNumThreads(1)
    print(f"{cpu_name()}, {threads} threads", flush=True)
    comparisons: list[Comparison] = []
    with tempfile.TemporaryDirectory() as home, threadpool_limits(threads):
        inputs = Inputs(data, Path(home), vlfeat, release, threads)
        for name in names or BENCHMARKS:
            print(f"\n## {name}", flush=True)
            try:
                for comparison in _NAMED[name](inputs):
                    print(comparison.row(), flush=True)
                    comparisons.append(comparison)
            except Skipped as reason:
                print(f"Skipped. {reason}")
    print("\n| Stage | Peer | Ours, s | Peer, s | Ratio | Quality |\n" + "|---" * 6 + "|")
    print("\n".join(comparison.row() for comparison in comparisons))


try:
    typer.run(main)
except HarnessError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)
