"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Data = Annotated[
    Path | None, Option(metavar="PATH", help="The dataset's folder. Default: $HARNESS_DATA/NAME.")
]
ProtocolName = Annotated[
    str | None, Option(metavar="NAME", help="One of the dataset's protocols. Default: its first.")
]
Specimen = Annotated[
    str | None,
    Option(metavar="folder|image|REGEX", help="How to tell specimens where the layout does not."),
]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE.py", help="Load a plugin from a file.")
]
Db = Annotated[
    Path | None, Option(metavar="FILE", help="The database. Default: $HARNESS_HOME/results.db.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
