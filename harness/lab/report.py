"""`harness report`: predictions and corrections become counts, indices, a page and an archive."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from pathlib import Path

from harness.data.taxa import DEBRIS
from harness.errors import Conflicts, HarnessError, Problem
from harness.lab import darwin_core, report_files
from harness.lab.added_animals import ADDED
from harness.lab.counts import count
from harness.lab.darwin_core import Publisher
from harness.lab.indices import knows_orders, may_be_ept, mistyped_orders, sample_indices
from harness.lab.predictions import Predictions
from harness.lab.quality import Quality, has_too_many_unknowns, quality_of
from harness.lab.record import Determination, PathLike, Record, absolute, has_masses, open_record
from harness.models.identification import UNNAMED
from harness.models.prediction_files import companion_of
from harness.output import fill_page
from harness.spreadsheets import TABLE_SUFFIXES
from harness.text import some

_PAGE = Path(__file__).with_name("assets") / "report.html"
_FILE_SUFFIXES = (".html", ".htm", ".pdf", ".docx", ".zip", ".json", *TABLE_SUFFIXES)
_NAMED_IN_A_WARNING, _NAMED_ON_THE_PAGE = 3, 100


def report(
    predictions: PathLike,
    output: PathLike,
    *,
    corrections: PathLike | Sequence[PathLike] = (),
    taxonomy: PathLike | None = None,
    samples: PathLike | None = None,
    images: PathLike | None = None,
    title: str | None = None,
    organisation: str | None = None,
    licence: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
) -> list[Path]:
    """Merge predictions and corrections, and write a report on each sample.

    Args:
        predictions: a table that `predict` wrote.
        output: the folder to write, whole or not at all. No edited file in it is replaced.
        corrections: tables with the columns specimen and label, as the review page saves them.
        taxonomy: a table of each name's genus, family, order and tolerance, and the a and b of
            its dry mass. It adds to the model's.
        samples: a table of each sample's date, site, protocol, size and sorted fraction.
        images: the folder that was identified, if it has been moved.
        title, organisation, licence: for the page and the Darwin Core Archive.
        label_column: the taxonomy's column of names.
        encoding: of the corrections, the taxonomy and the samples.

    Returns:
        The files that were written.

    Raises:
        HarnessError: with everything that must be put right first.
    """
    folder, conflicts = absolute(output), Conflicts()
    title = title or f"Identifications in {Path(predictions).stem}"
    publisher = Publisher(title, organisation, licence)
    if folder.suffix.lower() in _FILE_SUFFIXES and not folder.is_dir():
        raise HarnessError(f"A report is a folder of files. Give --output {folder.stem}, say.")
    record = open_record(
        predictions,
        conflicts,
        corrections=[corrections] if isinstance(corrections, Path | str) else corrections,
        taxonomy=taxonomy,
        samples=samples,
        images=images,
        label_column=label_column,
        encoding=encoding,
    )
    conflicts += mistyped_orders({each.taxon for each in record.determined})
    trainable, replaced = report_files.for_training(record)
    conflicts += _unclear_pictures(replaced)
    is_whole = not conflicts
    report_files.check_folder(folder, conflicts)
    if is_whole:  # or else it lacks decisions that its files have
        is_dated = any(event.when for event in record.events.values())
        absent = ["reviewed.csv"] * (not trainable) + ["darwin-core.zip"] * (not is_dated)
        with conflicts.noting():
            conflicts += report_files.losses(folder, record, absent)
    conflicts.stop_if_any()

    quality, model_name = quality_of(record), _model_name(record.predictions)
    doubts = _doubts_of_estimates(record, quality)
    unestimated = {sample for own in doubts.values() for sample in own}
    counts = list(count(record, [name for name in record.events if name not in unestimated]))
    indices = sample_indices(record)

    def gaps(most: int) -> list[str]:
        return [
            *(_no_estimates(cause, own, record, most) for cause, own in doubts.items()),
            *_gaps(record, replaced, most),
        ]

    for message in gaps(_NAMED_IN_A_WARNING):
        Problem("gap", message).report()
    if lacks := list(darwin_core.lacks(record, publisher, _NAMED_IN_A_WARNING)):
        Problem("archive", "\n  ".join(lacks)).report()
    page = fill_page(
        *(_PAGE, (), ("common", "report")),
        publisher=publisher,
        today=date.today(),
        record=record,
        model=record.predictions.companion and record.predictions.companion.model,
        model_name=model_name,
        people=Counter(each.decision.by for each in record.determined if each.decision),
        overruled=list(filter(lambda each: _is_overruled(each, record), record.determined)),
        quality=quality,
        counts={name: list(own) for name, own in groupby(counts, lambda each: each.sample)},
        indices=indices,
        gaps=gaps(_NAMED_ON_THE_PAGE),
        lacks=list(darwin_core.lacks(record, publisher, _NAMED_ON_THE_PAGE)),
        unnamed=UNNAMED,
        added=sum(
            each.specimen.status == ADDED and each.taxon != DEBRIS for each in record.determined
        ),
    )
    contents = report_files.tables(record, counts, indices)
    contents |= report_files.reviewed(record, trainable, folder)
    contents["report.html"] = b"".join(piece.encode() for piece in page)
    contents["darwin-core.zip"] = darwin_core.archive(record, model_name, publisher)
    report_files.write_folder(folder, {name: own for name, own in contents.items() if own})
    return [folder / name for name in report_files.NAMES if contents[name]]


def _unclear_pictures(replaced: Sequence[Determination]) -> Iterator[str]:
    for each in replaced:
        if each.decision and not each.decision.picture:
            yield (
                f"A photograph of {each.specimen.specimen} has been replaced since it was "
                f"identified ({each.specimen.path}), and {each.decision.file} does not say which "
                "animal the person saw. Restore it, or run predict again."
            )


def _is_overruled(each: Determination, record: Record) -> bool:
    """Whether a later decision has set aside another person's name."""
    return any(
        each.decision and own.by != each.decision.by and record.taxonomy[own.label] != each.taxon
        for own in each.decisions
        if own.label
    )


def _model_name(read: Predictions) -> str:
    if read.companion is None:
        return "a harness model"
    model = read.companion.model
    name, run = Path(model["model"]).name, model["validation"]["id"][:8]
    return f"the harness model {name} ({model['method']}, run {run})"


def _doubts_of_estimates(record: Record, quality: Quality) -> dict[str, list[str]]:
    """The samples that can have no estimates, by the cause."""
    read, samples = record.predictions, list(record.events)
    if read.companion is None:
        name = companion_of(read.path).name
        return {f"There is no {name}, which `harness predict --output` writes": samples}
    if read.companion.held_out is None:
        return {"An earlier harness trained the model": samples}
    if quality.is_overconfident:
        return {"People found more errors than the model's confidences allow": samples}
    if has_too_many_unknowns(record):
        return {"More specimens are unknown to the model than its own taxa would be": samples}
    odd = [e.specimen for e in record.determined if e.specimen.is_in_odd_batch and not e.decision]
    causes = {
        "The photographs are unlike the model's training images, or its code has changed": odd,
        f"The model never saw {some([row.specimen for row in read.strangers], 3)}": read.strangers,
    }
    return {cause: sorted({row.sample for row in rows}) for cause, rows in causes.items() if rows}


def _no_estimates(cause: str, samples: list[str], record: Record, most: int) -> str:
    which = "" if len(samples) == len(record.events) else f" for {some(samples, most)}"
    return f"{cause}, so there are no estimates{which}."


def _gaps_in_mass(record: Record, most: int) -> Iterator[str]:
    named = [each for each in record.determined if each.is_named and has_masses(record.taxonomy)]
    if unmeasured := sum(not each.length for each in named):
        remedy = " Give predict --pixels-per-mm." * (unmeasured == len(named))
        yield f"Named specimens with no length_mm, and so no dry mass: {unmeasured}.{remedy}"
    if names := sorted({each.taxon.name for each in named if not each.taxon.mass}):
        yield f"The dry mass leaves out {some(names, most)}, for want of an a and a b."


def _gaps(record: Record, replaced: Sequence[Determination], most: int) -> Iterator[str]:
    if deleted := record.predictions.deleted:
        yield f"Specimens that were identified, and whose rows have been removed: {deleted}."
    if names := [each.specimen.path for each in replaced]:
        yield (
            f"Photographs have been replaced since they were identified, so reviewed.csv lacks "
            f"their specimens: {some(names, most)}."
        )
    named = [each.taxon for each in record.determined if each.is_named and each.taxon.is_target]
    if not knows_orders(record):
        yield "There are no EPT indices. Give --taxonomy a table with the columns label and order."
    elif unplaced := sorted(taxon.name for taxon in set(named) if may_be_ept(taxon)):
        yield (
            f"The taxonomy has no order for {some(unplaced, most)}, so their samples have no EPT "
            "indices. Give each its order there, or a class other than Insecta."
        )
    unrated = sorted({taxon.name for taxon in named if taxon.tolerance is None})
    if unrated and any(taxon.tolerance is not None for taxon in named):
        yield f"Hilsenhoff's index leaves out {some(unrated, most)}, for want of a tolerance."
    yield from _gaps_in_mass(record, most)
    if unsorted := [sample for sample, event in record.events.items() if not event.fraction]:
        yield (
            f"It is not known how much of {some(unsorted, most)} was sorted, so there is no "
            "abundance. Give a whole sample the fraction 1."
        )
    if waiting := sum(each.is_waiting for each in record.determined):
        yield (
            f"Specimens that wait for review: {waiting} of {len(record.determined)}. Their samples "
            "have no indices until a person names them, calls them debris or cannot tell."
        )
