"""The options that choose what a leaderboard or its figure shows."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harness.cli.options import Db, Plugins, option_group
from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness_leaderboard import Leaderboard

Choice = dict[str, Any]


def _repeated(option: str, metavar: str, text: str) -> tuple[Any, None]:
    return Annotated[
        list[str] | None, Option(option, metavar=metavar, help=f"{text} May be repeated.")
    ], None


chooses_board = option_group(
    "choice",
    {
        "dataset": _repeated("--dataset", "NAME", "Only this dataset."),
        "protocol": _repeated("--protocol", "NAME", "Only this protocol, or one for each dataset."),
        "specimen": (
            Annotated[
                str | None, Option(metavar="RULE", help="Only the runs that were given this rule.")
            ],
            None,
        ),
        "rows": _repeated("--row", "ROW", "Only this method, row or run id."),
        "names": _repeated("--name", "ROW=NAME", "Rename a row, given by its label or run id."),
        "reference": (
            Annotated[bool, Option("--reference", help="Add the project's own measured runs.")],
            False,
        ),
        "reference_only": (
            Annotated[
                bool, Option("--reference-only", help="Show the project's runs, and none of yours.")
            ],
            False,
        ),
        "plugins": (Plugins, None),
        "db": (Db, None),
    },
)


def chosen_board(choice: Choice) -> "Leaderboard":
    from harness.methods.registry import Registry
    from harness_leaderboard import Results, load_leaderboard

    return load_leaderboard(
        choice["dataset"],
        protocol=choice["protocol"],
        specimen=choice["specimen"],
        own=not choice["reference_only"],
        reference=choice["reference"] or choice["reference_only"],
        names=dict(map(_row_and_name, choice["names"] or ())),
        rows=choice["rows"] or (),
        results=Results(choice["db"]),
        registry=Registry(choice["plugins"] or ()),
    )


def _row_and_name(text: str) -> tuple[str, str]:
    """Split ROW=NAME at the last equals sign, since a row's settings have some too."""
    row, _, name = (part.strip() for part in text.rpartition("="))
    if not row or not name:
        raise HarnessError(f'--name takes ROW=NAME, such as "ldc k=5=Ours", and not {text!r}.')
    return row, name
