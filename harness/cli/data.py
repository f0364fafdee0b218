"""`harness data ...`."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import harness
from harness.cli.options import (
    Jobs,
    Json,
    Loading,
    Plugins,
    Settings,
    load,
    reads_dataset,
)
from harness.cli.output import messages, notify, print_json, print_table
from harness.errors import HarnessError
from harness.spreadsheets import TableKind
from harness.text import some

if TYPE_CHECKING:
    from harness.data.installing import Installed
    from harness.methods.timing import Progress

_MOST_NAMED = 50

app = Typer(help="Get datasets, check and preview them, or generate one.", no_args_is_help=True)
Name = Annotated[str, Argument(metavar="DATASET", help="See `harness datasets`.")]
AnyDataset = Annotated[str, Argument(metavar="DATASET", help="A name, a folder or a manifest.")]


@app.command()
def fetch(
    name: Name,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A web folder with the publisher's file names.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Download a dataset, check it and unpack it."""
    registry = harness.Registry(plugins or ())
    with _download_bars() as progress:
        installed = harness.fetch_dataset(name, mirror=mirror, progress=progress, registry=registry)
    _print_installed(installed)


@app.command("import")
@reads_dataset(without="data protocol group_by skip_unreadable finder")
def import_(
    name: Name,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Archives or folders.")],
    *,
    loading: Loading,
    plugins: Plugins = None,
) -> None:
    """Copy a local archive or folder into the data folder."""
    registry = harness.Registry(plugins or ())
    with messages.status("Importing"):
        installed = harness.import_dataset(name, *paths, registry=registry, **loading)
    _print_installed(installed)
    if given := [f"--{option.replace('_', '-')}" for option, value in loading.items() if value]:
        notify(f"Give the same {' and '.join(given)} whenever you use it.")


@app.command()
@reads_dataset(without="skip_unreadable")
def check(
    name: AnyDataset,
    *,
    loading: Loading,
    jobs: Jobs = None,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Count the images, and list what would stop a run or flatter its score."""
    registry = harness.Registry(plugins or ())
    with messages.status("Reading every image"):
        audit = harness.check_dataset(name, registry=registry, jobs=jobs, **loading)
    if as_json:
        print_json(asdict(audit))
    else:
        _print_audit(audit)


@app.command()
@reads_dataset(without="group_by")
def preview(
    name: AnyDataset,
    output: Annotated[Path, Option(metavar="FILE", help="PNG, PDF or SVG.")] = Path("preview.png"),
    count: Annotated[int, Option(metavar="N", help="Images to show.")] = 8,
    *,
    loading: Loading,
    settings: Settings = None,
    plugins: Plugins = None,
) -> None:
    """Draw a contact sheet of masks, poses and regions, with doubtful cut-outs first."""
    registry = harness.Registry(plugins or ())
    benchmark = load(name, registry, loading)
    with messages.status("Looking for doubtful cut-outs, and drawing"):
        harness.preview(benchmark, output, count=count, settings=settings or (), registry=registry)
    print(f"Wrote {output}")


@app.command()
@reads_dataset(also="test_on")
def folds(
    name: AnyDataset,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="CSV or .xlsx. Default: standard output.")
    ] = None,
    *,
    loading: Loading,
    plugins: Plugins = None,
) -> None:
    """Print each image's role in each fold, as CSV."""
    from harness.data.loading import Assignment

    table = TableKind("table of folds", Assignment._fields)
    if output:
        table.check(output)
    benchmark = load(name, harness.Registry(plugins or ()), loading)
    table.write(benchmark.assignments(), output)
    if output:
        notify(f"Wrote {output}.")


@app.command()
def synth(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder.")],
    taxa: Annotated[int, Option(metavar="N", help="Classes.")] = 6,
    specimens: Annotated[
        int | None, Option(metavar="N", help="In total. Default: 15 per taxon or dish.")
    ] = None,
    images: Annotated[
        int | None, Option(metavar="N", help="In total. Default: 3 per specimen.")
    ] = None,
    dishes: Annotated[
        int,
        Option(metavar="N", help="Spread the specimens over so many dishes, of one taxon each."),
    ] = 0,
    mixed: Annotated[bool, Option("--mixed", help="Put all the taxa into each dish.")] = False,
    size: Annotated[
        str | None,
        Option(metavar="WxH", help="In pixels. Default: 320x240, or 2000x1500 for a dish."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed draws the same images.")] = 0,
) -> None:
    """Draw synthetic larvae in STONEFLY9's layout, with masks, or in dishes."""
    size = size or ("2000x1500" if dishes else "320x240")
    if dishes and images is not None:
        raise HarnessError("A dish is one image of its specimens. Leave out --images, or --dishes.")
    sides = re.fullmatch(r"(\d+)[xX](\d+)", size.strip())
    if sides is None:
        raise HarnessError(f"--size {size} is not a width and a height. Write it like 640x480.")
    specimens = 15 * (dishes or taxa) if specimens is None else specimens
    images = dishes or (3 * specimens if images is None else images)
    with messages.status("Drawing"):
        written = harness.write_synthetic(
            folder,
            taxa=taxa,
            specimens=specimens,
            images=images,
            size=(int(sides[1]), int(sides[2])),
            seed=seed,
            dishes=dishes,
            mixed=mixed,
        )
    print(f"Wrote {images} synthetic images of {specimens} specimens and {taxa} taxa to {written}")
    command = "predict MODEL" if mixed else "run --method ldc --dataset"
    notify(f"Try: harness {command} {shlex.quote(str(folder))}{' --specimen dish' * bool(dishes)}")


def _print_installed(installed: "Installed") -> None:
    print(
        f"{installed.dataset}: {installed.n_images} images of {installed.n_classes} classes "
        f"are in {installed.folder}"
    )


def _print_audit(audit: "harness.Audit") -> None:
    print(
        f"{audit.dataset}: {audit.n_images} images, {audit.n_specimens} specimens, "
        f"{audit.n_classes} classes." + (f" Found {audit.layout}." if audit.layout else "")
    )
    print_table(
        list(audit.classes.items()),
        Class=lambda row: row[0],
        Specimens=lambda row: str(row[1]["specimens"]),
        Images=lambda row: str(row[1]["images"]),
    )
    for reason, files in audit.passed_over.items():
        others = ", which --json names" if len(files) > _MOST_NAMED else ""
        print(f"\nPassed over: {len(files)} {reason}.\n    {some(files, _MOST_NAMED)}{others}")
    for (kind, remedy), alike in groupby(
        audit.problems, lambda problem: (problem.kind, problem.remedy)
    ):
        print(f"\n{kind.capitalize()}.")
        for problem in alike:
            print(f"  {problem.message}\n    {some(list(map(str, problem.files)), 6)}".rstrip())
        print(indent(remedy, "  "))
    print(f"\nProblems: {len(audit.problems) or 'none'}.")


@contextmanager
def _download_bars() -> Iterator["Progress"]:
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=messages) as bars:
        files: dict[str, progress.TaskID] = {}

        def show(filename: str, done: int, total: int | None) -> None:
            if filename not in files:
                files[filename] = bars.add_task(filename, total=total)
            bars.update(files[filename], completed=done)

        yield show
