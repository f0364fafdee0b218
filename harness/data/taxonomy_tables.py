"""A taxonomy's entries, from a lab's table, an agency's list, GBIF's download or a dataset."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.data.cells import Numbers
from harness.data.loading import Benchmark
from harness.data.rows import Row
from harness.data.spellings import given
from harness.data.tables import (
    LABEL_HEADINGS,
    RANKS,
    STAGE_HEADINGS,
    Table,
    find_column,
    heading_key,
    ranks_from,
    read_table,
)
from harness.data.taxa import parse_taxon
from harness.data.taxonomy import (
    ACCEPTED,
    FAULT,
    MASS,
    NON_TARGET,
    TOLERANCE,
    Entry,
    Taxonomy,
    full_name,
    lineage_of,
    subject,
)
from harness.errors import Conflicts, HarnessError
from harness.text import some

HELP = "Give --taxonomy a table with the column label, and columns such as family and order."
_NAMES = ("scientific name", "taxon name", "taxa name", "latin name", "species name")
_ROLES = {
    "taxon": (*LABEL_HEADINGS, "code", *_NAMES, "taxa id", "final id", "taxa", "name", *RANKS),
    "accepted": (
        *("accepted name", "accepted scientific name", "accepted name usage", "valid name"),
        "current name",
    ),
    "name": _NAMES,
    "rank": ("rank", "taxon rank"),
    "parent": ("parent", "parent name", "parent name usage", "parent name usage id", "parent id"),
    "stage": STAGE_HEADINGS,
    "id": ("taxon id", "id"),
    NON_TARGET: ("non target", "is non target", "non target taxon"),
    **{rank: [rank] for rank in RANKS},
}
_TOLERANCE = re.compile(r"toleran|tolval|\btol\b|\b(ptv|tv|hbi|fbi|hilsenhoff)\b")
_OTHER_TOLERANCE = re.compile(
    r"sal[it]|therm|temp|acid|\bph\b|sedim|metal|class|group|categ|source|\bref|note|comment"
)
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "x", "1"), "true")
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0"), "false") | {"": ""}
_LEAST_POWER, _GREATEST_POWER = 0.5, 6
_Said = tuple[str, str, Entry]
"""Where it was said, a label, and its entry."""
Entries = dict[str, dict[str, str]]


def dataset_entries(benchmark: Benchmark, file: Path | None = None) -> Entries:
    """From the file; or else the manifest's columns, `taxonomy.csv`, or the adapter."""
    classes, options = benchmark.samples.classes, benchmark.options
    if file:
        return ranked_entries(file, classes, options)
    items, beside = benchmark.samples.items, benchmark.root / "taxonomy.csv"
    ranks = [
        rank
        for rank in _ranks_above(options.get("label-column") or "")
        if any(rank in sample.columns for sample in items)
    ]
    if ranks:
        entries = _merged(
            (s.path.name, s.label, {rank: given(s.columns.get(rank, "")) for rank in ranks})
            for s in items
        )
        Conflicts(Taxonomy(entries).faults(classes)).stop_if_any()
        return entries
    if beside.is_file():
        return read_taxonomy(beside, [], options, usual=classes)
    known = benchmark.adapter.taxonomy if benchmark.adapter else {}
    return {label: dict(known[label]) for label in classes if label in known}


def are_taxa(benchmark: Benchmark, entries: Entries) -> bool:
    """A published dataset's classes, such as Faces and Faces_easy, are taxa only if it says so."""
    return bool(entries or not benchmark.adapter or benchmark.adapter.takes_any_path)


def class_lineages(benchmark: Benchmark) -> dict[str, dict[str, str]]:
    """Each class's name at each rank that its taxonomy gives, or that the name itself spells."""
    classes, entries = benchmark.samples.classes, dataset_entries(benchmark, benchmark.taxonomy)
    taxonomy, has_ranks = Taxonomy(entries, classes), are_taxa(benchmark, entries)
    return {name: taxonomy[name].lineage if has_ranks else {} for name in classes}


def ranked_entries(file: Path, classes: Sequence[str], options: Mapping[str, Any]) -> Entries:
    """Those of a model's `--taxonomy`, which has no use without ranks or names."""
    entries = read_taxonomy(file, classes, options)
    if not any(own.get(key) for own in entries.values() for key in (*RANKS, ACCEPTED)):
        raise HarnessError(f"--taxonomy {file} has no ranks. Add a column such as family.")
    return entries


def read_taxonomy(
    file: Path, names: Sequence[str], options: Mapping[str, Any], *, usual: Sequence[str] = ()
) -> Entries:
    """Every row of a table.

    Args:
        names: the table must know one of these, if there are any.
        options: `encoding` and `label-column`. The latter may name a column of a manifest alone.
        usual: other names that will be looked up.
    """
    table = taxonomy_table(file, options)
    place = _label_place(table, [*names, *usual], options.get("label-column"))
    entries = _merged(_said(table, place))
    known = Taxonomy(entries)
    Conflicts(known.faults([*names, *usual])).stop_if_any()
    listed = {known[name] for name in known.names}
    if names and all(listed.isdisjoint([known[n], *known[n].ancestors]) for n in names):
        raise HarnessError(
            f"{file} has none of the names {some(list(names))}, but "
            f"{some(list(entries), 3) or 'no labels'}. {HELP}"
        )
    return entries


def taxonomy_table(file: Path, options: Mapping[str, Any]) -> Table:
    roles = _ROLES | {"taxon": (*filter(None, [options.get("label-column")]), *_ROLES["taxon"])}
    return read_table(file, roles, ["taxon"], encoding=options.get("encoding"))


def _label_place(table: Table, names: Sequence[str], chosen: str | None) -> int | None:
    """The column that holds the most of the names. None stands for each row's lowest rank."""
    stated = find_column(table.headings, [*filter(None, [chosen]), *LABEL_HEADINGS])
    if stated is not None:
        return stated
    wanted = set(map(parse_taxon, names))

    def held(place: int | None) -> int:
        labels = (_label(table, row, place) for row in table.rows)
        return len(wanted.intersection(map(parse_taxon, labels)))

    # `class` may be a classifier's. It is the rank where one of its names has several rows.
    taken = {table.places.get(role) for role in ("accepted", "parent", "rank", *RANKS)}
    if (place := table.places.get("class")) is not None:
        cells = [row.cells[place] for row in table.rows]
        taken -= {place} if len(set(cells)) == len(cells) and held(place) >= held(None) else set()
    free = [place for place in range(len(table.headings)) if place not in taken]
    free.sort(key=lambda place: place != table.places["taxon"])
    best = max([*free, None], key=held)
    return best if held(best) or table.places["taxon"] in free else None


def _label(table: Table, row: Row, place: int | None) -> str:
    if place is not None and (cell := given(row.cells[place])):
        return cell
    cells = {rank: given(table.cell(row, rank)) for rank in RANKS}
    if cells["species"] and not cells["genus"]:
        return cells["species"]
    return next(iter(lineage_of(cells).values()), "")


def _said(table: Table, place: int | None) -> Iterator[_Said]:
    heading = "" if place is None else table.headings[place]
    ranks = [rank for rank in _ranks_above(heading) if table.places.get(rank, place) != place]
    tolerances, masses, parents = _tolerances(table), _masses(table), _Parents(table, place)
    for row in table.rows:
        if not (label := _label(table, row, place)):
            continue
        entry = parents.lineage(row) | {
            rank: cell for rank in ranks if (cell := given(table.cell(row, rank)))
        }
        if (rank := heading_key(heading)) in RANKS and rank != "class":
            entry[rank] = label
        accepted, name = (
            given(table.cell(row, role)) if table.places.get(role) != place else ""
            for role in ("accepted", "name")
        )
        if (named := accepted or name) and named[0].islower() and entry.get("genus"):
            named = full_name(named, entry["genus"])
        entry[ACCEPTED], where = named, f"{table.path.name}, line {row.line}"
        stage = parse_taxon(f"{label} {table.cell(row, 'stage')}").stage
        if stage and not parse_taxon(label).stage:  # its traits are of that stage alone
            yield where, label, entry
            label = f"{label} {stage}"
        traits = {NON_TARGET: _is_non_target(table, row), **tolerances.get(row.line, {})}
        traits |= masses.get(row.line, {})
        yield where, label, entry | traits
        if accepted and name:
            yield where, name, {ACCEPTED: named}


class _Parents:
    """A list of mixed ranks, in which each row gives its rank and may name the row above it."""

    def __init__(self, table: Table, place: int | None) -> None:
        self._table, self._place = table, place
        self._rows = {
            parse_taxon(cell).key: row
            for row in (table.rows if "parent" in table.places else ())
            for cell in (_label(table, row, place), self._name(row), table.cell(row, "id"))
            if given(cell)
        }

    def lineage(self, row: Row) -> dict[str, str]:
        found, seen, own = dict[str, str](), set(), row
        while own.line not in seen:
            seen.add(own.line)
            if (rank := heading_key(self._table.cell(own, "rank"))) in RANKS:
                found.setdefault(rank, self._name(own))
            if not (parent := given(self._table.cell(own, "parent"))):
                break
            if (above := self._rows.get(parse_taxon(parent).key)) is None:
                return parse_taxon(parent).lineage | found
            own = above
        return found

    def _name(self, row: Row) -> str:
        cells = (given(self._table.cell(row, role)) for role in ("accepted", "name"))
        return next(filter(None, cells), _label(self._table, row, self._place))


def _tolerances(table: Table) -> dict[int, Entry]:
    """By line, the value for Hilsenhoff's index or what is wrong with it."""
    headings = [re.sub(r"[\W_]+", " ", heading) for heading in table.columns]
    places = [
        place
        for place, heading in enumerate(headings)
        if _TOLERANCE.search(heading) and not _OTHER_TOLERANCE.search(heading)
    ]
    usual = find_column(table.headings, ["tolerance", "tolerance value", "tolval"])
    if usual is None and places[1:]:
        raise HarnessError(
            f"{table.path} has tolerances under {some([table.headings[p] for p in places])}. Call "
            "the column for Hilsenhoff's index tolerance."
        )
    if (place := next(iter(places), None) if usual is None else usual) is None:
        return {}
    numbers, found = Numbers(table, [place], table.headings[place]), dict[int, Entry]()
    for row in (row for row in table.rows if given(row.cells[place])):
        if 0 <= (value := numbers.read(row, place)) <= 10:
            found[row.line] = {TOLERANCE: repr(value)}
        else:
            said = f"{table.path.name}, line {row.line} has the {table.headings[place]} {value:g}"
            found[row.line] = {FAULT: f"{said}. Give 0 to 10."}
    # A few may stand for a missing value. More are of another scale.
    if 10 * len(faults := [own[FAULT] for own in found.values() if FAULT in own]) > len(found):
        raise HarnessError(faults[0])
    return found


def _masses(table: Table) -> dict[int, Entry]:
    """By line, the a and b of a length-mass equation, or what is wrong with them."""
    places = [place for name in MASS if (place := find_column(table.headings, [name])) is not None]
    cells = (row.cells[place] for row in table.rows for place in places)
    if len(places) < len(MASS) or not any(re.search(r"\d", cell) for cell in cells):
        return {}  # they may be the ticks of two sites or two people
    numbers, found = Numbers(table, places, "a or b"), dict[int, Entry]()
    for row in table.rows:
        if not (filled := [place for place in places if given(row.cells[place])]):
            continue
        a, b, *_ = *(numbers.read(row, place) for place in filled), 0.0
        if a > 0 and _LEAST_POWER <= b <= _GREATEST_POWER:
            found[row.line] = dict(zip(MASS, (repr(a), repr(b)), strict=True))
        else:
            found[row.line] = {
                FAULT: f"{table.path.name}, line {row.line} has no a and b for a dry mass of "
                "a L^b. Give both: a itself and not its logarithm, and b, which is near 3."
            }
    return found


def _is_non_target(table: Table, row: Row) -> str:
    if (cell := given(table.cell(row, NON_TARGET)).casefold()) not in _TRUTH:
        raise HarnessError(
            f"{table.where(row)} has {cell} under {table.heading(NON_TARGET)}. Write TRUE or FALSE."
        )
    return _TRUTH[cell]


def _merged(said: Iterable[_Said]) -> Entries:
    """Rows that name one taxon, however they spell it, must agree."""
    entries: Entries = {}
    by_subject: dict[object, dict[str, str]] = defaultdict(dict)
    for where, label, entry in said:
        taxon = parse_taxon(label)
        entries[label] = own = by_subject[subject(taxon) if taxon.is_named else label]
        for key, value in entry.items():
            if value and parse_taxon(held := own.setdefault(key, value)) != parse_taxon(value):
                fault = f"{where} gives {label} the {key} {value}, not {held}. Correct one."
                own.setdefault(FAULT, fault)
    return entries


def _ranks_above(label_column: str) -> Sequence[str]:
    """Those above the labels' own, since lower ones may differ within a class.

    An epithet's genus is among them, and `class` may be a classifier's.
    """
    key = heading_key(label_column)
    return ranks_from(key)[1:] if key in RANKS and key != "class" else RANKS
