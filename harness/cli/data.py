"""`harness data ...`."""

import csv
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import harness
from harness.cli.options import Data, Plugins, ProtocolName, Specimen
from harness.cli.output import messages, notify
from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.data.installing import Installed

app = Typer(help="Get datasets, inspect their folds, or generate one.", no_args_is_help=True)
Name = Annotated[str, Argument(metavar="DATASET", help="See `harness datasets`.")]


@app.command()
def fetch(
    name: Name,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A web folder with the publisher's file names.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Download a dataset, check it and unpack it."""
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

        registry = harness.Registry(plugins or ())
        installed = harness.fetch_dataset(name, mirror=mirror, progress=show, registry=registry)
    _report(installed)


@app.command("import")
def import_(
    name: Name,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Archives or folders.")],
    specimen: Specimen = None,
    plugins: Plugins = None,
) -> None:
    """Copy a local archive or folder into the data folder."""
    registry = harness.Registry(plugins or ())
    with messages.status("Importing"):
        installed = harness.import_dataset(name, *paths, specimen=specimen, registry=registry)
    _report(installed)
    if specimen:
        notify("Give the same --specimen whenever you use it.")


@app.command()
def folds(
    name: Name,
    data: Data = None,
    protocol: ProtocolName = None,
    specimen: Specimen = None,
    plugins: Plugins = None,
) -> None:
    """Print each image's role in each fold, as CSV."""
    from harness.data.loading import Assignment

    benchmark = harness.load_benchmark(
        name,
        data=data,
        protocol=protocol,
        specimen=specimen,
        registry=harness.Registry(plugins or ()),
    )
    layout = f" Found {benchmark.layout}." if benchmark.layout else ""
    notify(f"{benchmark.dataset} ({benchmark.copy}), protocol {benchmark.protocol.name}.{layout}")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(Assignment._fields)
    writer.writerows(benchmark.assignments())


@app.command()
def synth(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder.")],
    taxa: Annotated[int, Option(metavar="N", help="Classes.")] = 6,
    specimens: Annotated[
        int | None, Option(metavar="N", help="In total. Default: 15 per taxon.")
    ] = None,
    images: Annotated[
        int | None, Option(metavar="N", help="In total. Default: 3 per specimen.")
    ] = None,
    size: Annotated[str, Option(metavar="WxH", help="In pixels.")] = "320x240",
    seed: Annotated[int, Option(metavar="N", help="The same seed draws the same images.")] = 0,
) -> None:
    """Draw synthetic larvae in STONEFLY9's layout, with masks."""
    sides = re.fullmatch(r"(\d+)[xX](\d+)", size.strip())
    if sides is None:
        raise HarnessError(f"--size {size} is not a width and a height. Write it like 640x480.")
    specimens = 15 * taxa if specimens is None else specimens
    images = 3 * specimens if images is None else images
    with messages.status("Drawing"):
        written = harness.write_synthetic(
            folder,
            taxa=taxa,
            specimens=specimens,
            images=images,
            size=(int(sides[1]), int(sides[2])),
            seed=seed,
        )
    print(f"Wrote {images} synthetic images of {specimens} specimens and {taxa} taxa to {written}")
    notify(f"Try: harness run --method ldc --dataset demo --data {folder}")


def _report(installed: "Installed") -> None:
    print(
        f"{installed.dataset}: {installed.n_images} images of {installed.n_classes} classes "
        f"are in {installed.folder}"
    )
