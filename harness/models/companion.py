"""The file beside a table of predictions, with all that `review` and `report` need to know."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO, Any, Self

from harness.arrays import Bytes, Floats
from harness.errors import HarnessError
from harness.output import OutputKind, output_file
from harness.state.saving import StateError, read_state, write_state

FORMAT = 1


@dataclass(frozen=True)
class Companion:
    """`specimens` and `shares` have a row for each specimen that the model saw.

    Attributes:
        root: the folder that the views' paths start from, and then the way there from this file.
        specimens: each one's `sample`, `specimen`, `label`, `status`, `is_foreign` and `views`,
            where a view has a `path`, a `mask` and `levels`.
        shares: the probability of every class.
        model: `Model.summary()`.
        held_out: the `labels` and `shares` of its held-out specimens, if the model has them.
        seals: by file name, the digest of each table that was written with it.
    """

    root: tuple[str, str]
    specimens: list[dict[str, Any]]
    shares: Floats
    model: dict[str, Any]
    held_out: dict[str, Any] | None
    taxonomy: Mapping[str, Mapping[str, str]]
    examples: Mapping[str, list[Bytes]]
    seals: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                document = read_state(file)
            if document["companion_format"] > FORMAT:
                raise HarnessError(f"A newer harness wrote {path}. Upgrade to open it.")
            return cls(**{each.name: document[each.name] for each in fields(cls)})
        except (OSError, StateError, KeyError, TypeError) as error:
            cause = error if isinstance(error, OSError | StateError) else "it is of another kind"
            raise HarnessError(
                f"Cannot open {path}: {cause}. Run predict again with another --output, or remove "
                "this file to go on without it."
            ) from error

    def write(self, path: Path) -> None:
        with output_file(path, COMPANION_FILE) as file:
            write_state({"companion_format": FORMAT, **vars(self)}, file)


def companion_of(table: Path) -> Path:
    """The same for names.csv and names.xlsx, so that it outlasts a "Save as"."""
    return table.with_name(f"{table.stem}.details")


def _is_companion(file: IO[bytes]) -> bool:
    try:
        return "companion_format" in read_state(file)
    except (StateError, TypeError):
        return False


COMPANION_FILE = OutputKind("the companion of a table of predictions", _is_companion)
