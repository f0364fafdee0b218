"""Samples from a table of photographs: a manifest with labels, or a batch to identify."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from harness.data.cells import Numbers, listed_files, read_dates, whole_number, without_time
from harness.data.decisions import guessed_lines
from harness.data.inputs import Kinds, read_inputs
from harness.data.rows import Row
from harness.data.specimen_rules import DISH_HELP, SPECIMEN_HELP, specimen_by_rule, suggest_rules
from harness.data.spellings import given, read_names, respelled
from harness.data.splits import split_columns, split_of_paths
from harness.data.tables import (
    DATE_HEADINGS,
    LABEL_HEADINGS,
    OTHER_TABLE_SUFFIXES,
    PATH_HEADINGS,
    SAMPLE_HEADINGS,
    SCALE_HEADINGS,
    SITE_HEADINGS,
    SPECIMEN_HEADINGS,
    TABLE_SUFFIXES,
    Roles,
    Table,
    find_column,
    read_table,
)
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Listing, Reading
from harness.methods.samples import Sample
from harness.text import relative_path, some

_ROLES = {"path": PATH_HEADINGS, "specimen": SPECIMEN_HEADINGS, "mask": ["mask"]}
_FOLD_HEADINGS = ("fold", "fold id", "fold no", "fold number", "kfold", "cv fold")
_MANIFEST_ROLES = {"label": LABEL_HEADINGS, "fold": _FOLD_HEADINGS}
_BATCH_ROLES = {"sample": SAMPLE_HEADINGS, "site": SITE_HEADINGS, "date": DATE_HEADINGS}
_BATCH_ROLES |= {"scale": SCALE_HEADINGS}


def find_manifest(root: Path) -> Path | None:
    """`root` itself, or a table called manifest in it or one folder down."""
    if root.is_file():
        return root
    for up in ("", "*/"):
        found = [path for suffix in TABLE_SUFFIXES for path in root.glob(f"{up}manifest{suffix}")]
        if len(found) > 1:
            names = some(sorted(relative_path(path, root) for path in found))
            raise HarnessError(f"{root} has several manifests: {names}. Name one, or join them.")
        if found:
            return found[0]
    return None


def refuse_table_options(place: Path, reading: Reading) -> None:
    """Refuse the options for a table that neither `place` nor another table has a use for."""
    is_table = place.is_file() and place.suffix.lower() in (*TABLE_SUFFIXES, *OTHER_TABLE_SUFFIXES)
    if reading.label_column and not is_table and "label_column" not in reading.for_other_tables:
        raise HarnessError(f"{place} is not read from a manifest. Leave out --label-column.")
    has_text = is_table and place.suffix.lower() != ".xlsx"
    has_text |= ((place.parent if is_table else place) / "taxonomy.csv").is_file()
    if reading.encoding and not has_text and "encoding" not in reading.for_other_tables:
        raise HarnessError(f"{place} is not read from a table of text. Leave out --encoding.")


def load_manifest(
    file: Path,
    specimen_rule: str | None,
    reading: Reading,
    *,
    missing_ok: bool = False,
    by_sample: bool = False,
) -> Listing:
    """Photographs with labels. The table's other columns are kept under lower-case headings.

    Args:
        specimen_rule: tells the specimens from the paths, in place of a column.
        reading: may name the table's encoding and its label column.
        missing_ok: list the files that do not exist too, so that they are reported together.
        by_sample: the caller knows a specimen by its sample too, so ids may recur.
    """
    table = _read(file, _MANIFEST_ROLES, ["path", "label"], reading)
    if not table.rows:
        raise HarnessError(f"{file} has no rows below its header. Add one for each image.")
    if "specimen" not in table.places and specimen_rule is None:
        raise _no_specimen_column(table)
    filled = ["path", "label"] if specimen_rule else ["path", "label", "specimen"]
    listed = _photographs(table, filled, missing_ok=missing_ok)
    splits = split_columns(table)
    sides = list(splits.values()) or [split_of_paths(table, [s.path for s in listed])]
    if table.places.get("fold") in splits:
        table = replace(table, places={r: at for r, at in table.places.items() if r != "fold"})
    others = _manifest_columns(table)
    labels = read_names(table, "label")
    specimens = _specimens(table, listed, labels, specimen_rule)
    inputs = read_inputs(table, dict.fromkeys(reading.input_column, ""))
    samples = [
        replace(
            listed[number],
            inputs=inputs[number],
            label=labels[number],
            specimen=specimens[number] or None,
            fold=read_fold(table, row),
            roles=tuple(own[number] for own in sides if own),
            columns={name: row.cells[place] for name, place in others.items()},
        )
        for number, row in enumerate(table.rows)
    ]
    if not (specimen_rule or by_sample):
        _refuse_merges(table, samples, _places(table))
    return _confirmed(Listing(samples, _description(table, specimen_rule, splits)), table)


def list_table(
    file: Path, reading: Reading, *, of_dishes: bool = False, inputs: Kinds | None = None
) -> Listing:
    """Photographs to identify, whether their files exist or not.

    Without a specimen column, each image is a specimen that is named by its path from the table,
    or from the images' own folder if that is elsewhere: an id is published, and a path is private.
    Without a sample or a site, its lot is named after the table, or a dish's after its file. Its
    label is empty unless `reading` names a column of labels. The other columns keep their headings
    as they are written. `inputs` are those that a model was trained with.
    """
    roles = {**_BATCH_ROLES, "label": []} if reading.label_column else _BATCH_ROLES
    table = _read(file, roles, ["path"], reading)
    listed = _photographs(table, ["path", "specimen", "sample"], missing_ok=True)
    _refuse_repeats(table, [sample.path for sample in listed])
    sites, days = respelled(read_names(table, "site")), _days(table)
    if "sample" in table.places:
        lots = respelled(read_names(table, "sample"))
    else:
        lots = _visits(table, sites, days)
    specimens, top = respelled(read_names(table, "specimen"), lots), file.parent
    if not all(sample.path.is_relative_to(top) for sample in listed):
        with suppress(ValueError):  # they are on several drives
            top = Path(os.path.commonpath([sample.path.parent for sample in listed]))
    names, scales = [relative_path(sample.path, top) for sample in listed], _scales(table)
    of_dishes &= "specimen" not in table.places
    values = read_inputs(table, inputs or {})
    unnamed = lots_of_dishes(names, lots) if of_dishes else [file.stem] * len(names)
    samples = [
        replace(
            listed[number],
            label=table.cell(table.rows[number], "label"),
            specimen=specimens[number] or names[number],
            lot=lots[number] or unnamed[number],
            columns=columns,
            pixels_per_mm=scales[number],
            inputs=values[number],
        )
        for number, columns in enumerate(_batch_columns(table, days))
    ]
    _refuse_merges(table, samples, {"site": sites, "date": days})
    return Listing(samples, specimen_rule=None if "specimen" in table.places else "image")


def lots_of_dishes(names: Sequence[str], others: Collection[str]) -> list[str]:
    """Each file's name without its suffix, unless another file's or another lot's is the same."""
    stems = [name.removesuffix(PurePosixPath(name).suffix) for name in names]
    counts = Counter([*stems, *others])
    return [stem if counts[stem] == 1 else name for stem, name in zip(stems, names, strict=True)]


def _scales(table: Table) -> list[float | None]:
    if (place := table.places.get("scale")) is None:
        return [None] * len(table.rows)
    numbers = Numbers(table, [place], table.heading("scale"))
    scales = [numbers.read(row, place) if given(row.cells[place]) else None for row in table.rows]
    for row, scale in zip(table.rows, scales, strict=True):
        if scale is not None and scale <= 0:
            raise HarnessError(
                f"{table.where(row)} has the {table.heading('scale')} {row.cells[place]}. Give a "
                "number above 0, or empty the cell."
            )
    return scales


def _read(file: Path, roles: Roles, needed: Sequence[str], reading: Reading) -> Table:
    return read_table(
        file,
        {**_ROLES, **roles},
        needed,
        encoding=reading.encoding,
        label_column=reading.label_column,
    )


def _photographs(table: Table, filled: Sequence[str], *, missing_ok: bool) -> list[Sample]:
    """Each row's files. A column with one of the roles in `filled` may have no empty cell."""
    for role in filled:
        if role in table.places and (role != "sample" or any(read_names(table, role))):
            for row in table.rows:
                table.filled(row, role)
    paths, masks = (listed_files(table, role, missing_ok=missing_ok) for role in ("path", "mask"))
    return [Sample(path, mask=masks.get(line)) for line, path in paths.items()]


def _specimens(
    table: Table, listed: list[Sample], labels: list[str], rule: str | None
) -> list[str]:
    """Each row's specimen. It is empty for an image that stands alone."""
    if not rule:
        # One class may be numbered 1, 2, 3 and another 001, 002, 003.
        return respelled(respelled(read_names(table, "specimen"), labels), padded=True)
    pairs = zip(listed, labels, strict=True)
    names = respelled([specimen_by_rule(rule, s.path, label) or "" for s, label in pairs], labels)
    first = dict[tuple[str, str], int]()
    for number, row in enumerate(table.rows):
        stated = table.cell(row, "specimen")
        other = first.setdefault((labels[number], stated), number)
        if stated and other != number and (not names[number] or names[number] != names[other]):
            raise HarnessError(
                f"{table.where(row)} has a second image of the specimen {stated}, and --specimen "
                "would count it as another. Leave out --specimen, or delete that column."
            )
    return names


def read_fold(table: Table, row: Row) -> int | None:
    if "fold" not in table.places or not (cell := row.exact(table.places["fold"])):
        return None
    number = re.sub(r"^(set|fold)[ _]?|[.,]0+$", "", cell, flags=re.IGNORECASE)
    if (fold := whole_number(number)) is not None and fold >= 0:
        return fold
    raise HarnessError(
        f"{table.where(row)} has the fold {cell!r}. A fold is a whole number, such as 0."
    )


def _no_specimen_column(table: Table) -> HarnessError:
    named = [
        (Path(table.cell(row, "path").replace("\\", "/")), table.cell(row, "label"))
        for row in table.rows
    ]
    return HarnessError(
        f"{table.path} has no specimen column. Add one. Or: {SPECIMEN_HELP} {DISH_HELP}"
        f"{suggest_rules(named)}"
    )


def _manifest_columns(table: Table) -> dict[str, int]:
    """A specimen's column under another name stays, so that `--group-by` can name it."""
    taken = {place for role, place in table.places.items() if role != "specimen"}
    return {
        name: place
        for place, name in enumerate(table.columns)
        if name and place not in taken and name != "specimen"
    }


def _places(table: Table) -> dict[str, list[str]]:
    """Each row's sample and site. A `sample id` that is new in every row numbers the images."""
    places = {role: find_column(table.headings, _BATCH_ROLES[role]) for role in ("sample", "site")}
    cells = {r: [row.cells[at] for row in table.rows] for r, at in places.items() if at is not None}
    if len(set(cells.get("sample", ()))) == len(table.rows):
        del cells["sample"]
    return {role: respelled(own) for role, own in cells.items()}


def _description(table: Table, specimen_rule: str | None, splits: Collection[int]) -> str:
    """Names the table, and the columns that were taken."""
    notes = [f"labels from the column {table.heading('label')}"]
    if not specimen_rule and table.heading("specimen").lower() != "specimen":
        notes.append(f"specimens from {table.heading('specimen')}")
    if splits:
        notes.append(f"the split from {some([table.headings[place] for place in splits])}")
    return f"the manifest {table.path.name} ({', '.join(notes)})"


def _confirmed(listing: Listing, table: Table) -> Listing:
    """An EcoTaxa export may hold its own classifier's guesses, which nothing can be scored by."""
    lines, kept, guessed = guessed_lines(table), list[Sample](), list[Sample]()
    for row, sample in zip(table.rows, listing.samples, strict=True):
        (guessed if row.line in lines else kept).append(sample)
    doubt = Problem(
        "unconfirmed labels",
        f"Left out, because their labels are only predicted or dubious: {len(guessed)} images.",
        "Validate them to have them used.",
        [sample.path for sample in guessed],
    )
    return replace(listing, samples=kept, doubts=[doubt] if guessed else [])


def _refuse_repeats(table: Table, paths: list[Path]) -> None:
    seen = set()
    for row, path in zip(table.rows, paths, strict=True):
        if path in seen:
            raise HarnessError(
                f"{table.where(row)} repeats {table.cell(row, 'path')}. Keep one row."
            )
        seen.add(path)


def _days(table: Table) -> list[str]:
    """Each row's day, in one spelling wherever it can be read."""
    if "date" not in table.places:
        return [""] * len(table.rows)
    cells = [row.exact(table.places["date"]) for row in table.rows]
    dates = read_dates(cells)
    return respelled([str(dates.get(cell) or without_time(cell)) for cell in cells])


def _visits(table: Table, sites: list[str], days: list[str]) -> list[str]:
    """Each visit to a site is a lot of its own, and may number its specimens from 1 again."""
    visits = set(zip(sites, days, strict=True))
    for row in table.rows if any(sites) else ():
        table.filled(row, "site")
    if not any(sites) or len(visits) == len(set(sites)):
        return sites
    for row, own, day in zip(table.rows, sites, days, strict=True):
        if not day and sum(site == own for site, _ in visits) > 1:
            raise HarnessError(
                f"{table.where(row)} has no date, and its site was visited more than once. "
                "Fill it in, or add a column called sample."
            )
    return [f"{site} {day}".strip() for site, day in zip(sites, days, strict=True)]


def _batch_columns(table: Table, days: list[str]) -> Iterator[dict[str, str]]:
    taken = {table.places.get(role) for role in ("path", "specimen", "sample", "mask")}
    names = {
        place: heading if table.headings.count(heading) == 1 else table.columns[place]
        for place, heading in enumerate(table.headings)
        if heading and place not in taken
    }
    for row, day in zip(table.rows, days, strict=True):
        cells = dict(enumerate(row.cells))
        if (place := table.places.get("date", -1)) in row.stored:  # it may be shown as 5/1/26
            cells[place] = day
        yield {name: cells[place] for place, name in names.items()}


def _refuse_merges(table: Table, samples: list[Sample], facts: dict[str, list[str]]) -> None:
    """Two animals under one name would be counted once."""
    for role, cells in facts.items():
        first = dict[tuple[str, str | None], str]()
        for row, sample, cell in zip(table.rows, samples, cells, strict=True):
            if cell and (other := first.setdefault((sample.lot, sample.specimen), cell)) != cell:
                raise HarnessError(
                    f"{table.where(row)} gives the specimen {sample.specimen} the {role} {cell}, "
                    f"and a row above gives it {other}. If it is one animal, correct the {role}. "
                    "If they are two, give them different ids."
                )
