"""The files that `predict` writes. None replaces a table that someone has edited."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.data.tables import heading_key
from harness.errors import HarnessError
from harness.models.answers import Answer
from harness.models.companion import COMPANION_FILE, Companion, companion_of
from harness.models.identification import COLUMNS, Identification, count_taxa
from harness.models.model import Model
from harness.output import check_output, seal
from harness.spreadsheets import TableKind, is_workbook

_PREDICTIONS = TableKind("table of predictions", COLUMNS, decimals=4)
_COUNTS = TableKind("table of counts", ("sample", "taxon", "count"))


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
        suffix = ".xlsx" if is_workbook(table) else ".csv"
        counts = counts or table.with_name(f"{table.stem}-counts{suffix}")
        if len({path.resolve() for path in (table, counts, companion_of(table))}) < 3:
            raise HarnessError(
                f"--output, --counts and {companion_of(table).name} must differ. Rename one."
            )
        return Outputs(table, counts, companion_of(table))

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.table, self.counts, self.companion) if path]

    def check(self) -> None:
        seals = self._seals()
        for kind, path in ((_PREDICTIONS, self.table), (_COUNTS, self.counts)):
            if path:
                self._sealed(kind, seals).check(path)
        if self.companion:
            check_output(self.companion, COMPANION_FILE)

    def write(
        self, rows: Sequence[Identification], answers: Sequence[Answer], model: Model, root: Path
    ) -> None:
        self.check()  # again, since an expert may have saved the table meanwhile
        seals = self._seals()
        if self.table:
            write_predictions(rows, self.table, self._sealed(_PREDICTIONS, seals))
        if self.counts:
            self._sealed(_COUNTS, seals).write(count_taxa(rows), self.counts)
        if self.companion:
            tables = [path for path in (self.table, self.counts) if path and path.is_file()]
            seals |= {path.name: seal(path.read_bytes()) for path in tables}
            _companion(answers, model, root, self.companion, seals).write(self.companion)

    def _seals(self) -> dict[str, str]:
        if self.companion and self.companion.is_file() and self.companion.stat().st_size:
            check_output(self.companion, COMPANION_FILE)
            return Companion.read(self.companion).seals
        return {}

    def _sealed(self, kind: TableKind, seals: dict[str, str]) -> TableKind:
        return replace(kind, seals=set(seals.values())) if self.companion else kind


def write_predictions(
    rows: Sequence[Identification], path: Path | None, kind: TableKind = _PREDICTIONS
) -> None:
    """None is standard output. A table's column that is named like one of ours is renamed."""
    others = list(dict.fromkeys(name for row in rows for name in row.columns))
    ours = set(map(heading_key, COLUMNS))
    headings = [f"{name} (given)" if heading_key(name) in ours else name for name in others]
    cells = (
        [*(getattr(row, name) for name in COLUMNS), *(row.columns.get(name, "") for name in others)]
        for row in rows
    )
    replace(kind, columns=[*COLUMNS, *headings]).write(cells, path)


def _companion(
    answers: Sequence[Answer], model: Model, root: Path, path: Path, seals: dict[str, str]
) -> Companion:
    def specimen(answer: Answer) -> dict[str, Any]:
        views = [
            {
                "path": _from(root, view.path),
                "mask": view.mask and _from(root, view.mask),
                "levels": view.levels and tuple(view.levels),
            }
            for view in answer.views
        ]
        named = {
            name: getattr(answer.row, name) for name in ("sample", "specimen", "label", "status")
        }
        return named | {"is_foreign": answer.is_foreign, "views": views}

    try:
        way = os.path.relpath(root, path.absolute().parent)
    except ValueError:  # it is on another drive
        way = str(root)
    shares = np.array([each.shares for each in answers], np.float32).reshape(-1, len(model.classes))
    return Companion(
        (str(root), Path(way).as_posix()),
        list(map(specimen, answers)),
        shares,
        model.summary(),
        model.held_out,
        model.taxonomy,
        model.examples,
        seals,
    )


def _from(root: Path, path: Path) -> str:
    """As the file system spells it, which a row's path may not be."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
