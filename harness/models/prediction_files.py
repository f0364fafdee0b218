"""The files that `predict` writes.

They are a table of predictions, its counts, and a companion with all else that `review` and
`report` need to know. None replaces a table that someone has edited.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from harness.arrays import Bytes, Floats
from harness.data.dishes import dish_of
from harness.data.tables import heading_key
from harness.errors import HarnessError
from harness.methods.samples import Sample
from harness.models.examples import needed_examples
from harness.models.identification import (
    ERROR,
    Identification,
    count_taxa,
)
from harness.models.model import Model
from harness.output import OutputKind, check_output, seal, way_to, write_together
from harness.spreadsheets import TABLE_SUFFIXES, Rows, TableKind
from harness.state.saving import StateError, read_state, write_state

COMPANION_FORMAT = 3
"""A reader of format 2 would take a whole dish for each of its animals."""
COLUMNS = [own.name for own in takewhile(lambda own: own.name != "columns", fields(Identification))]
BOX = ("x", "y", "width", "height")
_PREDICTIONS = TableKind("table of predictions", COLUMNS, decimals=4)
_COUNTS = TableKind("table of counts", ("sample", "taxon", "count"))


@dataclass(frozen=True)
class Companion:
    """`specimens` and `shares` have a row for each specimen that the model saw.

    Attributes:
        root: the folder that the views' paths start from, and then the way there from this file.
        specimens: each one's `sample`, `specimen`, `label`, `status`, `is_foreign` and `views`,
            where a view has a `path`, a `mask` and `levels`. From format 2, a specimen has
            `novelty` and `is_in_odd_batch` too, and a view has the `digest` of its file.
            From format 3, a specimen has its `likes`, and a view may have a `region` and an
            `outline`.
        shares: the probability of every class.
        model: `Model.summary()`.
        held_out: the `labels` and `shares` of its held-out specimens, if the model has them.
        seals: by file name, the digest of each table that was written with it.
        dishes: from format 3, each as a view with its `name` and its `size`.
        model_digest: from format 3, that of the model's file.
    """

    root: tuple[str, str]
    specimens: list[dict[str, Any]]
    shares: Floats
    model: dict[str, Any]
    held_out: dict[str, Any] | None
    taxonomy: Mapping[str, Mapping[str, str]]
    examples: Mapping[str, list[Bytes]]
    seals: dict[str, str]
    dishes: Sequence[dict[str, Any]] = ()
    model_digest: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                document = read_state(file)
            if document["companion_format"] > COMPANION_FORMAT:
                raise HarnessError(f"A newer harness wrote {path}. Upgrade to open it.")
            return cls(**{f.name: document[f.name] for f in fields(cls) if f.name in document})
        except (OSError, StateError, KeyError, TypeError) as error:
            cause = error if isinstance(error, OSError | StateError) else "it is of another kind"
            raise HarnessError(
                f"Cannot open {path}: {cause}. Run predict again with another --output, or remove "
                "this file to go on without it."
            ) from error

    def content(self) -> bytes:
        write_state({"companion_format": COMPANION_FORMAT, **vars(self)}, file := io.BytesIO())
        return file.getvalue()


def companion_of(table: Path) -> Path:
    """The same for names.csv and names.xlsx, so that it outlasts a "Save as"."""
    return table.with_name(f"{table.stem}.details")


def _is_companion(file: IO[bytes]) -> bool:
    try:
        return "companion_format" in read_state(file)
    except (StateError, TypeError):
        return False


_COMPANION = OutputKind("the companion of a table of predictions", _is_companion)


@dataclass(frozen=True)
class Outputs:
    """Where the predictions, their counts and their companion go, if anywhere."""

    table: Path | None
    counts: Path | None
    companion: Path | None

    @staticmethod
    def named(table: Path | str | None, counts: Path | str | None) -> "Outputs":
        """The other files go beside the table, unless that is a device or a pipe."""
        table, counts = (Path(each).expanduser() if each else None for each in (table, counts))
        if table is None or (table.exists() and not table.is_file()):
            return Outputs(table, counts, None)
        suffix = table.suffix.lower() if table.suffix.lower() in TABLE_SUFFIXES else ".csv"
        counts = counts or table.with_name(f"{table.stem}-counts{suffix}")
        if len({path.resolve() for path in (table, counts, companion_of(table))}) < 3:
            raise HarnessError(
                f"--output, --counts and {companion_of(table).name} must differ. Rename one."
            )
        return Outputs(table, counts, companion_of(table))

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.table, self.counts, self.companion) if path]

    def check(self, *inputs: Path | str) -> None:
        """Refuse, before any work is done, what `write` would refuse."""
        for batch in inputs:
            if Path(batch).expanduser().resolve() in map(Path.resolve, self.files):
                raise HarnessError(f"{batch} is what is to be identified. Give another --output.")
        earlier = self._earlier()
        seals = set(earlier.seals.values() if earlier else ()) if self.companion else None
        for kind, path in ((_PREDICTIONS, self.table), (_COUNTS, self.counts)):
            if path:
                replace(kind, seals=seals).check(path)
        if self.companion:
            check_output(self.companion, _COMPANION)

    def write(self, rows: Sequence[Identification], model: Model, root: Path) -> None:
        """`root` is the folder that the rows' paths start from."""
        self.check()  # again, since an expert may have saved the table meanwhile
        contents: dict[Path, bytes] = {}
        if self.table:
            kind, cells = _as_table(rows)
            contents[self.table] = kind.content(cells, self.table)
        if self.counts:
            contents[self.counts] = _COUNTS.content(count_taxa(rows), self.counts)
        if self.companion:
            seen, earlier = [row for row in rows if row.shares is not None], self._earlier()
            specimens = [_stored(row, root) for row in seen]
            if earlier:
                self._refuse_to_orphan(earlier, specimens)
            seals = {path.name: seal(content) for path, content in contents.items()}
            contents[self.companion] = Companion(
                (str(root), way_to(root, self.companion.absolute().parent) or str(root)),
                specimens,
                np.array([row.shares for row in seen], np.float32).reshape(-1, len(model.classes)),
                model.summary(),
                model.held_out,
                model.taxonomy,
                needed_examples(model.examples, [row.likes for row in seen]),
                (earlier.seals if earlier else {}) | seals,
                _stored_dishes(rows, root),
                model.fitted.digest,
            ).content()
        write_together(contents)

    def _earlier(self) -> Companion | None:
        if self.companion and self.companion.is_file() and self.companion.stat().st_size:
            check_output(self.companion, _COMPANION)
            return Companion.read(self.companion)
        return None

    def _refuse_to_orphan(self, earlier: Companion, specimens: list[dict[str, Any]]) -> None:
        """names.csv and names.xlsx share a companion, so they must be of the same batch."""
        assert self.table and self.companion
        others = {self.table.with_suffix(suffix) for suffix in TABLE_SUFFIXES} - {self.table}
        then, now = (
            {view.get("digest") for own in each for view in own["views"]}
            for each in (earlier.specimens, specimens)
        )
        for other in filter(Path.is_file, others if then != now else ()):
            raise HarnessError(
                f"{self.companion} belongs to {other.name}, which may be of other photographs. "
                "Give --output another name."
            )


def write_predictions(rows: Sequence[Identification], path: Path | None) -> None:
    """None is standard output."""
    kind, cells = _as_table(rows)
    kind.write(cells, path)


def _as_table(rows: Sequence[Identification]) -> tuple[TableKind, Rows]:
    """A table's column that is named like one of ours is renamed."""
    columns = [*COLUMNS, "length_px", "area_px"]
    views = [view for row in rows for view in row.views]
    columns += ["length_mm", "area_mm2"] * any(view.pixels_per_mm for view in views)
    columns += BOX * any(map(_is_of_a_dish, rows))
    others = list(dict.fromkeys(name for row in rows for name in row.columns))
    ours = set(map(heading_key, columns))
    headings = [f"{name} (given)" if heading_key(name) in ours else name for name in others]
    cells = (
        [*(getattr(row, name) for name in columns), *(row.columns.get(name, "") for name in others)]
        for row in rows
    )
    return replace(_PREDICTIONS, columns=[*columns, *headings]), cells


def _is_of_a_dish(row: Identification) -> bool:
    """The only error that has a picture is a dish with no animal."""
    return any(view.outline or row.status == ERROR for view in row.views)


def _stored(row: Identification, root: Path) -> dict[str, Any]:
    """A specimen of the companion. `lab/predictions.py` reads it."""
    kept = ("sample", "specimen", "label", "status", "is_foreign", "novelty", "is_in_odd_batch")
    views = [_stored_view(view, root) for view in row.views]
    return {key: getattr(row, key) for key in kept} | {"views": views, "likes": dict(row.likes)}


def _stored_view(view: Sample, root: Path) -> dict[str, Any]:
    def name(path: Path) -> str:
        """As the file system spells it, which a row's path may not be."""
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    return {
        "path": name(view.path),
        "digest": view.file_digest,
        "mask": view.mask and name(view.mask),
        "levels": view.levels and tuple(view.levels),
    } | ({"region": view.region, "outline": tuple(view.outline)} if view.outline else {})


def _stored_dishes(rows: Sequence[Identification], root: Path) -> list[dict[str, Any]]:
    animals = {row.views[0].path: row.views[0] for row in filter(_is_of_a_dish, rows)}
    dishes = map(dish_of, animals.values())
    return [_stored_view(own, root) | {"name": own.specimen, "size": own.size} for own in dishes]
