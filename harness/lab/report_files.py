"""A report's tables, and writing its folder again without losing a person's work."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from harness.data.decisions import picture_id
from harness.data.tables import heading_key, read_table
from harness.errors import Conflicts, HarnessError
from harness.lab.added_animals import ADDED
from harness.lab.counts import Count
from harness.lab.indices import Indices
from harness.lab.predictions import text_in
from harness.lab.record import Determination, Record, replaced_views, seen_content
from harness.models.additions import OUTLINE, outline_cell
from harness.models.identification import UNNAMED
from harness.output import OutputKind, check_output, seal, way_to, write_together
from harness.spreadsheets import Rows, TableKind
from harness.text import some

Contents = dict[str, bytes | Path | None]
"""By its name in the folder: a file's bytes, a file to copy, or None if this report has none."""
NAMES = (
    *("counts.csv", "matrix.csv", "indices.csv", "specimens.csv", "decisions.csv"),
    *("reviewed.csv", "report.html", "darwin-core.zip"),
)
_MANIFEST = ("path", "label", "specimen", "sample", "mask", "picture")
_SPECIMENS = (
    *("sample", "specimen", "taxon", "source", "determined_by", "determined_on"),
    *("model_label", "model_confidence", "model_status", "life_stage", "qualifier", "site"),
    *("picture", "dry_mass"),
)
_DECISIONS = (
    *("sample", "specimen", "label", "determined_by", "determined_on", "queue", "determined_at"),
    *("drawn", "picture", "stands"),
)
_SEALS = ".harness-report"


def tables(record: Record, counts: Sequence[Count], indices: Sequence[Indices]) -> Contents:
    cells = {
        (each.sample, each.taxon): each.count
        for each in counts
        if each.count and each.taxon not in UNNAMED and not each.non_target
    }
    taxa = sorted({taxon for _, taxon in cells})
    matrix = ([sample, *(cells.get((sample, t), 0) for t in taxa)] for sample in record.events)
    return {
        "counts.csv": _csv(Count._fields, map(_with_mass, counts), 2),
        "matrix.csv": _csv(["sample", *taxa], matrix),
        "indices.csv": _csv(Indices._fields, map(_with_mass, indices), 4),
        "specimens.csv": _csv(_SPECIMENS, (_specimen(e, record) for e in record.determined), 4),
        "decisions.csv": _csv(_DECISIONS, _decisions(record)),
    }


def _with_mass(row: Count | Indices) -> Sequence[object]:
    return list((row._asdict() | {"dry_mass": _mass(row.dry_mass)}).values())


def _specimen(each: Determination, record: Record) -> Sequence[object]:
    row, taxon, said = each.specimen, each.taxon, each.specimen.by_model
    source = ("person", each.decision.by, each.decision.on) if each.decision else ("model", "", "")
    return (
        *(*row.key, taxon.name, *source, said.label, row.confidence, said.status),
        *(taxon.stage, taxon.qualifier, record.events[row.sample].site, _picture(each, record)),
        _mass(each.dry_mass),
    )


def _mass(mass: float | None) -> str | None:
    """A midge weighs a hundredth of a milligram, so a fixed number of decimals will not do."""
    return None if mass is None else np.format_float_positional(mass, 4, False, False, "-")


def _picture(each: Determination, record: Record) -> str:
    """Files are read for it only where a person has decided, since a batch may be huge."""
    is_known = each.decisions or any(map(seen_content, each.specimen.views))
    return next(record.pictures(each.specimen), "") if is_known else ""


def _decisions(record: Record) -> Iterator[Sequence[object]]:
    """Each once, in the columns of a corrections file."""
    for each in (each for each in record.determined if each.decisions):
        rows, picture = dict[tuple[object, ...], Sequence[object]](), _picture(each, record)
        for own in sorted(each.decisions, key=lambda own: own is each.decision):
            time = own.at and own.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            rows[own.label, own.by, own.on, own.at] = (
                *(*each.specimen.key, own.label, own.by, own.on, own.queue, time, own.drawn),
                *(picture, own is each.decision),
            )
        yield from rows.values()


def for_training(record: Record) -> tuple[list[Determination], list[Determination]]:
    """The specimens that a person named beyond doubt; and apart, those with a replaced picture.

    A name above one of the classes is left out, since it teaches the model nothing.
    """
    taxonomy, kept, replaced = record.taxonomy, list[Determination](), list[Determination]()
    coarse = {taxon for name in taxonomy.classes for taxon in taxonomy[name].ancestors}
    for each in (each for each in record.determined if each.is_by_person and each.specimen.views):
        is_clear = each.is_named and not each.taxon.qualifier and each.taxon not in coarse
        if replaced_views(each.specimen.views):
            replaced.append(each)
        elif each.specimen.status == ADDED:  # it has no outline, and a model would never see it
            continue
        elif is_clear or (each.is_named and taxonomy.class_of(each.taxon)):
            kept.append(each)
    return kept, replaced


def reviewed(record: Record, chosen: Sequence[Determination], folder: Path) -> Contents:
    """A manifest for `train --add`. A file whose path would tell the user's name is copied."""
    if not chosen:
        return {"reviewed.csv": None}
    contents: Contents = {}

    def named(file: Path) -> str:
        if (way := way_to(file, folder)) is not None:
            return way
        name = f"reviewed/{seal(bytes(file))[:8]}-{file.name}"
        contents.update({name: file} if file.is_file() else {})
        return name

    others = [n for n in chosen[0].specimen.columns if heading_key(n) not in (*_MANIFEST, "fold")]
    outlines = [OUTLINE] * any(view.outline for each in chosen for view in each.specimen.views)
    rows = [
        [
            *(named(view.path), record.taxonomy.class_of(each.taxon) or str(each.taxon)),
            *(each.specimen.specimen, each.sample, view.mask and named(view.mask)),
            (content := seen_content(view)) and picture_id(content),
            *(each.specimen.columns[name] for name in others),
            *(outline_cell(view) for _ in outlines),
        ]
        for each in chosen
        for view in each.specimen.views
    ]
    return contents | {"reviewed.csv": _csv([*_MANIFEST, *others, *outlines], rows)}


def _csv(columns: Sequence[str], rows: Rows, decimals: int | None = None) -> bytes:
    return TableKind("table", columns, decimals).csv(rows).encode()


def check_folder(folder: Path, conflicts: Conflicts) -> None:
    """Note each file of an earlier report that someone has edited, or has open."""
    earlier: list[str] = []
    # With a damaged list of digests, every file counts as edited.
    with suppress(OSError, ValueError, TypeError):
        earlier = list(json.loads((folder / _SEALS).read_bytes()))
    kind = OutputKind("an unedited part of a report", lambda file: seal(file.read()) in earlier)
    for name in NAMES if folder.is_dir() else ():
        with conflicts.noting():
            check_output(folder / name, kind)


def losses(folder: Path, record: Record, absent: Sequence[str]) -> Iterator[str]:
    """What of an earlier report in the folder this one would lose. It has no files for `absent`."""
    for name, loss_in in (("specimens.csv", _lost_names), ("reviewed.csv", _lost_photographs)):
        file = folder / name
        if file.is_file() and file.stat().st_size and (loss := loss_in(file, record)):
            yield loss
            return
    for name in absent:
        if (folder / name).exists():
            yield (
                f"This report has nothing for {name}, and {folder} has an earlier report's. Give "
                "another --output, or remove that file."
            )


def _lost_names(file: Path, record: Record) -> str | None:
    roles = {name: [name] for name in ("sample", "specimen", "source", "determined_by", "picture")}
    table, lost = read_table(file, roles, ["specimen"]), []
    with_picture, without_picture = list[bool](), list[bool]()
    by_key = {each.specimen.key: each for each in record.determined}
    by_picture = {_picture(each, record): each for each in record.determined}
    for row in table.rows:
        sample, specimen, source, by, picture = (text_in(table, row, role) for role in roles)
        own = by_key.get((sample, specimen))
        if picture and (not own or _picture(own, record) not in ("", picture)):
            own = by_picture.get(picture)
        people = {each.by for each in own.decisions} if own else set()
        if source == "person" and not (by in people if by else people):
            lost.append(specimen)
        (with_picture if picture else without_picture).append(own is not None)
    if not any(with_picture or without_picture):  # ids tell it only where no picture does
        return f"{file.parent} holds the report of another batch. Give another --output."
    if lost:
        return (
            f"The report in {file.parent} has a person's names for {some(lost, 3)}, and this one "
            "lacks them. Give their --corrections too, or another --output."
        )
    return None


def _lost_photographs(file: Path, record: Record) -> str | None:
    table = read_table(file, {"path": ["path"], "picture": ["picture"]}, ["path"])
    views = [view for each in record.determined for view in each.specimen.views]
    pictures = {table.cell(row, "picture") for row in table.rows} - {""}
    pictures -= set(map(picture_id, filter(None, map(seen_content, views))))
    unbound = (row for row in table.rows if not table.cell(row, "picture"))
    if paths := {(file.parent / text_in(table, row, "path")).resolve() for row in unbound}:
        paths -= {view.path.resolve() for view in views}
    return f"{file} is of other photographs. Give another --output." if pictures or paths else None


def write_folder(folder: Path, contents: Mapping[str, bytes | Path]) -> None:
    seals = [seal(content) for content in contents.values() if isinstance(content, bytes)]
    files = {folder / name: content for name, content in contents.items()}
    made = sorted({own for path in files for own in path.parents if not own.exists()})
    try:
        for each in made:
            each.mkdir()
        write_together(files | {folder / _SEALS: json.dumps(seals).encode()})
    except BaseException as error:
        for each in reversed(made):
            with suppress(OSError):
                each.rmdir()
        if isinstance(error, OSError):
            raise HarnessError(f"Cannot make the folder {folder}: {error.strerror}.") from error
        raise
