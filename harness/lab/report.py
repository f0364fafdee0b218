"""`harness report`: predictions and corrections become counts, indices, a page and an archive."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

from harness.data.tables import find_column
from harness.data.taxa import Taxa, Taxon
from harness.data.taxonomy import lineages_in, taxonomy_table
from harness.errors import HarnessError, Problem
from harness.lab import report_files
from harness.lab.corrections import Determination, check_new_names, determine, error_rate
from harness.lab.counts import count
from harness.lab.darwin_core import Event, Publisher, archive, sample_events
from harness.lab.indices import (
    knows_orders,
    may_be_ept,
    order_of,
    read_tolerances,
    sample_indices,
    tolerance_of,
)
from harness.lab.report_files import refuse_to_lose_reviewed, write_folder
from harness.models.identification import UNNAMED
from harness.models.prediction_files import Predictions, companion_of, read_predictions
from harness.output import fill_page
from harness.spreadsheets import TABLE_SUFFIXES, is_workbook
from harness.text import some

_PAGE = Path(__file__).with_name("assets") / "report.html"
_FILE_SUFFIXES = (".html", ".htm", ".pdf", ".docx", ".zip", ".json", *TABLE_SUFFIXES)
PathLike = Path | str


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
        output: the folder to write. No edited file in it is replaced.
        corrections: tables with the columns specimen and label, as the review page saves them.
        taxonomy: a table of each name's genus, family, order and tolerance. It adds to the model's.
        samples: a table of each sample's date, site, protocol and coordinates.
        images: the folder that was identified, if it has been moved.
        title, organisation, licence: for the page and the Darwin Core Archive.
        label_column: the taxonomy's column of names.
        encoding: of the corrections, the taxonomy and the samples.

    Returns:
        The files that were written.
    """
    table, folder = _path(predictions), _path(output)
    publisher = Publisher(title or f"Identifications in {table.stem}", organisation, licence)
    if folder.suffix.lower() in _FILE_SUFFIXES and not folder.is_dir():
        raise HarnessError(f"A report is a folder of files. Give --output {folder.stem}, say.")
    files = list(map(_path, [corrections] if isinstance(corrections, Path | str) else corrections))
    if encoding and all(is_workbook(Path(own)) for own in (*files, taxonomy, samples) if own):
        raise HarnessError(
            "--encoding is for a text file of --corrections, --taxonomy or --samples. Leave it out."
        )
    if label_column and not taxonomy:
        raise HarnessError("--label-column names a column of --taxonomy. Give both, or neither.")
    read = read_predictions(table, _path(images) if images else None)
    known, tolerances = dict(read.companion.taxonomy if read.companion else {}), {}
    labels = read.classes
    if taxonomy:
        options = {"label-column": label_column, "encoding": encoding}
        listed = taxonomy_table(_path(taxonomy), read.classes, options)
        if label_column and find_column(listed.headings, [label_column]) is None:
            raise HarnessError(f"{taxonomy} has no column {label_column}. Correct --label-column.")
        known, tolerances = known | lineages_in(listed, read.classes), read_tolerances(listed)
        labels += [listed.cell(row, "label") for row in listed.rows]
    taxa, model = Taxa(known), read.companion.model if read.companion else None
    determined = determine(read, files, encoding, taxa)
    check_new_names(determined, [*labels, *taxa.names])
    events = sample_events(read, _path(samples) if samples else None, encoding)
    counts = count(determined, read, taxa)
    indices = sample_indices(determined, taxa, tolerances)
    gaps = list(_gaps_of_report(read, determined, taxa, tolerances))
    gaps += _gaps_of_archive(events, [each.sample for each in indices], publisher)
    for message in gaps:
        Problem("gap", message).report()
    model_name = _model_name(read)
    page = fill_page(
        *(_PAGE, (), ("common", "report")),
        publisher=publisher,
        today=date.today(),
        source=table.name,
        model=model,
        model_name=model_name,
        determined=determined,
        people=Counter(each.determined_by for each in determined if each.is_by_person),
        errors=error_rate(determined, taxa),
        counts=counts,
        indices=indices,
        events=events,
        gaps=gaps,
        unnamed=UNNAMED,
    )
    ranks = {each.taxon: each.rank for each in counts}
    contents = {
        "counts.csv": report_files.counts_table(counts),
        "matrix.csv": report_files.matrix_table(counts, [each.sample for each in indices]),
        "indices.csv": report_files.indices_table(indices),
        "specimens.csv": report_files.specimens_table(determined),
        "reviewed.csv": report_files.reviewed_table(determined, read.classes, taxa),
        "report.html": "".join(page).encode(),
        "darwin-core.zip": (
            archive(determined, events, taxa, ranks, model_name, publisher) if events else None
        ),
    }
    refuse_to_lose_reviewed(folder / "reviewed.csv", determined)
    write_folder(folder, contents)
    return [folder / name for name, content in contents.items() if content is not None]


def _path(given: PathLike) -> Path:
    return Path(given).expanduser().absolute()


def _model_name(read: Predictions) -> str:
    if read.companion is None:
        return "a harness model"
    model = read.companion.model
    name, run = Path(model["model"]).name, model["validation"]["id"][:8]
    return f"the harness model {name} ({model['method']}, run {run})"


def _gaps_of_report(
    read: Predictions,
    determined: Sequence[Determination],
    taxa: Taxa,
    tolerances: Mapping[Taxon, float],
) -> Iterator[str]:
    if read.companion is None:
        yield (
            f"There is no {companion_of(read.path).name} for this table, so the report has no "
            "estimates and no facts of the model. `harness predict --output` writes that file."
        )
    elif read.companion.held_out is None:
        yield "An earlier harness trained the model, so there are no estimates. Train it again."
    if any(each.specimen.is_in_odd_batch and not each.is_by_person for each in determined):
        yield "The batch is unlike the model's training images, so there are no estimates."
    if read.deleted:
        yield f"Specimens that were identified, and whose rows have been removed: {read.deleted}."
    if strangers := [row.specimen for row in read.strangers]:
        yield f"The model never saw {some(strangers, 3)}, so their samples have no estimates."
    names = sorted({each.taxon for each in determined if each.is_named})
    if not knows_orders(taxa):
        yield "There are no EPT indices. Give --taxonomy a table with the columns label and order."
    elif unplaced := [name for name in names if may_be_ept(name, taxa)]:
        yield (
            f"The taxonomy has no order for {some(unplaced, 10)}, so their samples have no EPT "
            "indices. Give each its order there, or a phylum other than Arthropoda."
        )
    elif above := [name for name in names if order_of(taxa[name]) is None]:
        yield f"The taxonomy puts {some(above, 10)} in no order. Those do not count as EPT."
    if tolerances and (unrated := [n for n in names if tolerance_of(n, taxa, tolerances) is None]):
        yield f"Hilsenhoff's index leaves out {some(unrated, 10)}, for want of a tolerance."
    if waiting := sum(each.is_waiting for each in determined):
        yield (
            f"Specimens that wait for review: {waiting} of {len(determined)}. Their samples have "
            "no indices until a person names them, or calls them debris or unknown."
        )


def _gaps_of_archive(
    events: dict[str, Event], samples: Sequence[str], publisher: Publisher
) -> Iterator[str]:
    if undated := [sample for sample in samples if sample not in events]:
        lack = "they are not in the" if events else "there is no"
        yield (
            f"Samples with no date: {some(undated, 3)}. So {lack} Darwin Core Archive. Give "
            "--samples a table with the columns sample and date."
        )
    lacking = [f"--{name}" for name in ("organisation", "licence") if not getattr(publisher, name)]
    if events and lacking:
        yield f"GBIF will not take the archive as it is. Give {' and '.join(lacking)}."
