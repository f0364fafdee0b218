"""The record of a batch: its pictures, the model's answers and every person's decisions.

The review page and every file of a report are derived from it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.data.contents import content_digest
from harness.data.decisions import Decision, doubtful_names, picture_id, read_decisions, standing
from harness.data.spellings import given
from harness.data.tables import find_column
from harness.data.taxa import DEBRIS, Taxon
from harness.data.taxonomy import MASS, Taxonomy
from harness.data.taxonomy_tables import read_taxonomy, taxonomy_table
from harness.digests import digest
from harness.errors import Conflicts, FileError, HarnessError, Problem
from harness.lab.added_animals import added_animal, counted_twice
from harness.lab.events import Event, sample_events
from harness.lab.predictions import Predictions, as_read, read_lengths, read_predictions
from harness.methods.samples import Sample, shown_content
from harness.models.identification import OK, Identification, Key
from harness.spreadsheets import is_workbook
from harness.text import some, suggestion

PathLike = Path | str
_FEW_ENOUGH_TO_COMPARE = 2000


@dataclass(frozen=True)
class Determination:
    """A specimen's final name, and who gave it.

    Attributes:
        taxon: it may be debris or "unknown". While the specimen waits, it is named as its status.
        decision: the one that stands, if a person has made any.
        decisions: all of them.
        length: its body's, in millimetres, if that is known and the taxonomy has a use for it.
    """

    specimen: Identification
    taxon: Taxon
    decision: Decision | None = None
    decisions: Sequence[Decision] = ()
    length: float | None = None

    @property
    def sample(self) -> str:
        return self.specimen.sample

    @property
    def is_by_person(self) -> bool:
        return self.decision is not None

    @property
    def is_waiting(self) -> bool:
        """Whether it has no name, and no person has said that it can have none."""
        return self.specimen.status != OK and not self.is_by_person

    @property
    def is_named(self) -> bool:
        return self.taxon.is_named and not self.is_waiting

    @property
    def dry_mass(self) -> float | None:
        if not (self.is_named and self.length and self.taxon.mass):
            return None
        a, b = self.taxon.mass
        return float(a * self.length**b)


def dry_mass_of(specimens: Sequence[Determination]) -> tuple[float | None, float | None]:
    """That of those that have one, and their share of the specimens."""
    masses = [mass for each in specimens if (mass := each.dry_mass) is not None]
    return (sum(masses), len(masses) / len(specimens)) if masses else (None, None)


@dataclass(frozen=True)
class Record:
    """`determined` has an entry for each specimen, and `events` for each sample, in order."""

    predictions: Predictions
    taxonomy: Taxonomy
    events: Mapping[str, Event]
    determined: Sequence[Determination]

    @cached_property
    def by_sample(self) -> dict[str, list[Determination]]:
        found: dict[str, list[Determination]] = {sample: [] for sample in self.events}
        for each in self.determined:
            found[each.sample].append(each)
        return found

    @cached_property
    def in_random_order(self) -> list[Determination]:
        """The model's `ok` answers. The first few are the random sample, whatever its size."""
        sure = (each for each in self.determined if each.specimen.by_model.status == OK)
        return sorted(sure, key=lambda each: digest(each.specimen.key))

    def contents(self, row: Identification) -> Iterator[str]:
        """The digest of each picture that the model saw.

        Without a companion that says so, they are those of the files as they are now.
        """
        views = row.views or ([Sample(self.predictions.root / row.path)] if row.path else [])
        return filter(None, (seen_content(view) or content_now(view) for view in views))

    def pictures(self, row: Identification) -> Iterator[str]:
        return map(picture_id, self.contents(row))


def seen_content(view: Sample) -> str:
    """The digest of the picture that the model saw, if the companion has it."""
    return view.content if view.fingerprints else ""


def replaced_views(views: Sequence[Sample]) -> list[Sample]:
    """Those whose files are no longer the ones that the model saw. A missing file is not one."""
    seen = [view for view in views if seen_content(view)]
    return [view for view in seen if content_now(view) not in ("", seen_content(view))]


def content_now(view: Sample) -> str:
    """Empty if its file is gone."""
    with suppress(FileError):
        return shown_content(content_digest(view.path), view.region)
    return ""


def open_record(
    predictions: PathLike,
    conflicts: Conflicts,
    *,
    corrections: Sequence[PathLike] = (),
    taxonomy: PathLike | None = None,
    samples: PathLike | None = None,
    images: PathLike | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    needs_events: bool = True,
) -> Record:
    """Most arguments are those of `report`. The record is right only if `conflicts` stays empty.

    Unless it `needs_events`, a sample's fact that cannot be read is left out.
    """
    tables = [absolute(each) for each in (*corrections, taxonomy, samples) if each]
    if encoding and all(map(is_workbook, tables)):
        raise HarnessError(
            "--encoding is for a text file of corrections, taxonomy or samples. Leave it out."
        )
    if label_column and not taxonomy:
        raise HarnessError("--label-column names a column of --taxonomy. Give both, or neither.")
    read = read_predictions(absolute(predictions), absolute(images) if images else None)
    stored = read.companion.taxonomy if read.companion else {}
    names = Taxonomy({as_read(label): entry for label, entry in stored.items()}, read.classes)
    is_taxonomy_read = False
    with conflicts.noting():
        if taxonomy:
            options = {"label-column": label_column, "encoding": encoding}
            names = _with_table(names, absolute(taxonomy), options)
        is_taxonomy_read = True
    unread = conflicts if needs_events else Conflicts()
    events = sample_events(read, absolute(samples) if samples else None, encoding, unread)
    record = Record(read, names, events, ())
    made = [d for file in corrections for d in read_decisions(absolute(file), encoding, conflicts)]
    placed = (placer := _Placer(record)).placed(made, conflicts)
    determined = [_determined(row, placed[row.key], record, conflicts) for row in read.rows]
    added = (_determined(row, placed[row.key], record, conflicts) for row in placer.added.values())
    determined += (each for each in added if each.decision)
    conflicts += counted_twice([each.specimen for each in determined if each.taxon != DEBRIS])
    if has_masses(names):
        with conflicts.noting():
            lengths = read_lengths(read)
            determined = [replace(e, length=lengths.get(e.specimen.key)) for e in determined]
    if is_taxonomy_read:
        conflicts += doubtful_names((e.decision for e in determined if e.decision), names)
    if edited := [row.specimen for row in read.rows if row.is_edited]:
        message = (
            f"The labels or statuses of {some(edited, 3)} were changed in {read.path.name}, so "
            "their names count as a person's."
        )
        Problem("corrections", message).report()
    return replace(record, determined=determined)


def has_masses(taxonomy: Taxonomy) -> bool:
    return any(entry.get(MASS[0]) for entry in taxonomy.entries.values())


def absolute(path: PathLike) -> Path:
    return Path(path).expanduser().absolute()


def _with_table(own: Taxonomy, file: Path, options: Mapping[str, str | None]) -> Taxonomy:
    """The model's taxonomy, with what the file adds to it or says otherwise."""
    column = options["label-column"]
    if column and find_column(taxonomy_table(file, options).headings, [column]) is None:
        raise HarnessError(f"{file} has no column {column}. Correct --label-column.")
    taxa = (each for name in own.classes for each in (own[name], *own[name].ancestors))
    names = list(dict.fromkeys([*own.classes, *(each.name for each in taxa)]))
    # Beside the model's own taxonomy, it may have only the names that experts have added.
    return own.updated(read_taxonomy(file, [] if own.entries else names, options, usual=names))


def _determined(
    row: Identification, decisions: Sequence[Decision], record: Record, conflicts: Conflicts
) -> Determination:
    """A correction comes before a label that was edited in the table, and that before the model."""
    decision = next(iter(decisions), None)
    with conflicts.noting():
        decision = standing(decisions, record.taxonomy)
    if row.is_edited and not decision:
        decision = Decision(*row.key, row.label, record.predictions.path)
        decisions = [*decisions, decision]
    if decision or row.status == OK:
        label = decision.label if decision else row.label
        conflicts += record.taxonomy.faults([label]) if decision else ()
        return Determination(row, record.taxonomy[label], decision, decisions)
    return Determination(row, Taxon(row.status), None, decisions)


class _Placer:
    """Finds the specimen that a decision is about, and refuses one about another batch.

    Attributes:
        added: the animals that people have found in a dish, beside those of the table.
    """

    def __init__(self, record: Record) -> None:
        self._record, self._table = record, record.predictions.path.name
        self.added: dict[Key, Identification] = {}
        self._by_id: dict[str, list[Identification]] = defaultdict(list)
        for row in record.predictions.rows:
            self._by_id[row.specimen].append(row)

    def placed(
        self, decisions: Iterable[Decision], conflicts: Conflicts
    ) -> defaultdict[Key, list[Decision]]:
        found: defaultdict[Key, list[Decision]] = defaultdict(list)
        foreign: dict[tuple[Path, str], list[Decision]] = defaultdict(list)
        for decision in decisions:
            with conflicts.noting():
                row = self._specimen(decision)
                if cause := self._why_foreign(decision, row):
                    foreign[decision.file, cause].append(decision)
                else:
                    found[row.key].append(decision)
        conflicts += (
            f"{file} seems to be of another batch: {cause} for "
            f"{some([f'{each.specimen} (line {each.line})' for each in own], 3)}. Give this "
            "batch's corrections, or correct or delete those rows."
            for (file, cause), own in foreign.items()
        )
        return found

    def _specimen(self, decision: Decision) -> Identification:
        """By its ids, or by its picture where those have been changed."""
        name, sample = as_read(decision.specimen), as_read(decision.sample)
        if name not in self._by_id and (row := added_animal(decision, self._record.predictions)):
            return self.added.setdefault(row.key, row)
        sample = sample if sample in self._record.events else given(sample)
        namesakes = self._by_id.get(name, [])
        matches = [row for row in namesakes if sample in ("", row.sample)]
        if shown := self._by_picture.get(decision.picture) if decision.picture else None:
            matches = [row for row in shown if row in matches] or shown
        if len(matches) == 1:
            return matches[0]
        if not namesakes:
            raise HarnessError(
                f"{decision.where} names the specimen {name}, which is not in {self._table}."
                f"{self._hint(name)} Correct or delete the row."
            )
        raise HarnessError(
            f"{decision.where} names the specimen {name}{sample and f' in the sample {sample}'}, "
            f"and {self._table} has it in {some([row.sample for row in namesakes])}. Say which in "
            "a column called sample."
        )

    def _hint(self, name: str) -> str:
        if padded := self._unpadded.get(name.lstrip("0")):
            return f" Has a spreadsheet made it of {padded}?"
        return suggestion(name, self._by_id) if len(self._by_id) < _FEW_ENOUGH_TO_COMPARE else ""

    @cached_property
    def _unpadded(self) -> dict[str, str]:
        return {name.lstrip("0"): name for name in self._by_id}

    @cached_property
    def _by_picture(self) -> dict[str, list[Identification]]:
        found = defaultdict(list)
        for row in self._record.predictions.rows:
            for picture in set(self._record.pictures(row)):
                found[picture].append(row)
        return found

    def _why_foreign(self, decision: Decision, row: Identification) -> str:
        shown, first_day = decision.picture, self._record.events[row.sample].first_day
        if not shown and decision.path and row.views:
            files = (
                decision.file.parent / decision.path,
                self._record.predictions.root / decision.path,
            )
            if contents := list(
                filter(
                    None, (content_now(Sample(file, region=row.views[0].region)) for file in files)
                )
            ):
                shown = picture_id(contents[0])
            elif {file.resolve() for file in files}.isdisjoint(v.path.resolve() for v in row.views):
                return "it names photographs that are not this batch's"
        if shown and (own := set(self._record.pictures(row))) and shown not in own:
            return "it was decided on other photographs"
        if first_day and any(day < first_day for day in (decision.on, decision.dated) if day):
            return "its date is before the sample was taken"
        return ""
