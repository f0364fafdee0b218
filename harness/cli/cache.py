"""`harness cache ...`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option, Typer

from harness.cli.options import Json
from harness.cli.output import print_json, results_console

app = Typer(help="Inspect or shrink the stage cache.", no_args_is_help=True)


@app.command()
def info(as_json: Json = False) -> None:
    """Show the cache's size by stage."""
    from harness.state.cache import Cache, size_cap
    from harness_leaderboard.terminal import plain_table

    cache = Cache()
    usage, cap = cache.usage(), size_cap()
    total = sum(stage.bytes for stage in usage)
    if as_json:
        stages = [asdict(stage) for stage in usage]
        print_json(
            {"folder": str(cache.folder), "bytes": total, "cap_bytes": cap, "stages": stages}
        )
        return
    print(f"{cache.folder}: {total / 1e9:.2f} GB of {cap / 1e9:g} GB (HARNESS_CACHE_GB)")
    if usage:
        columns = {
            "Stage": [stage.stage for stage in usage],
            "Entries": [str(stage.entries) for stage in usage],
            "MB": [f"{stage.bytes / 1e6:.1f}" for stage in usage],
        }
        results_console().print(plain_table(columns))


@app.command()
def prune(
    keep: Annotated[
        float, Option(metavar="GB", min=0, help="Keep this much of what was used last.")
    ] = 0.0,
) -> None:
    """Delete cache entries that no run is using. Results are kept."""
    from harness.state.cache import Cache

    print(f"Freed {Cache().prune(keep * 1e9) / 1e6:.1f} MB")
