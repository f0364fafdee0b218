"""`harness report`: predictions and corrections become counts, indices, a page and an archive."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from harness._utils.errors import HarnessWarning, some
from harness._utils.pages import fill_page
from harness.data.lineages import Lineages
from harness.data.taxonomy import lineages_in, taxonomy_table
from harness.identify.companion import companion_of
from harness.identify.identification import UNNAMED
from harness.lab import tables
from harness.lab.corrections import Determination, determine
from harness.lab.counts import count
from harness.lab.darwin_core import Publisher, archive
from harness.lab.events import Event, sample_events
from harness.lab.folder import write_folder
from harness.lab.indices import (
    knows_orders,
    misspelled_orders,
    order_of,
    read_tolerances,
    sample_indices,
)
from harness.lab.predictions import Predictions, read_predictions
from harness.lab.quality import error_rate

_PAGE = Path(__file__).with_name("assets") / "report.html"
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
    read = read_predictions(table, None, _path(images) if images else None)
    files = [corrections] if isinstance(corrections, Path | str) else corrections
    determined = determine(read, list(map(_path, files)), encoding)
    known, tolerances = dict(read.companion.taxonomy if read.companion else {}), {}
    if taxonomy:
        names = sorted({*read.classes, *(each.taxon for each in determined if each.is_named)})
        options = {"label-column": label_column, "encoding": encoding}
        listed = taxonomy_table(_path(taxonomy), names, options)
        known, tolerances = known | lineages_in(listed, names), read_tolerances(listed)
    lineages, model = Lineages(known), read.companion.model if read.companion else None
    events = sample_events(read, _path(samples) if samples else None, encoding)
    counts = count(determined, read, lineages)
    indices = sample_indices(determined, lineages, tolerances)
    gaps = list(_gaps(read, determined, lineages))
    for message in [*gaps, *_archive_gaps(events, [each.sample for each in indices], publisher)]:
        warnings.warn(message, HarnessWarning, stacklevel=2)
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
        errors=error_rate(determined, lineages),
        counts=counts,
        indices=indices,
        events=events,
        gaps=gaps,
        unnamed=UNNAMED,
    )
    ranks = {each.taxon: each.rank for each in counts}
    contents = {
        "counts.csv": tables.counts_table(counts),
        "matrix.csv": tables.matrix_table(counts, [each.sample for each in indices]),
        "indices.csv": tables.indices_table(indices),
        "specimens.csv": tables.specimens_table(determined),
        "reviewed.csv": tables.reviewed_table(determined, read.classes, lineages),
        "report.html": "".join(page).encode(),
        "darwin-core.zip": (
            archive(determined, events, lineages, ranks, model_name, publisher) if events else None
        ),
    }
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


def _gaps(
    read: Predictions, determined: Sequence[Determination], lineages: Lineages
) -> Iterator[str]:
    """What a reader of the report should know to be missing."""
    if read.companion is None:
        yield (
            f"There is no {companion_of(read.path).name} for this table, so the report has no "
            "estimates and no facts of the model. `harness predict --output` writes that file."
        )
    elif read.companion.held_out is None:
        yield (
            "The model was trained by an earlier harness, so the estimates assume that its taxa "
            "were equally common in training. Training it again makes them more exact."
        )
    names = sorted({each.taxon for each in determined if each.is_named})
    if not knows_orders(lineages):
        yield "There are no EPT indices. Give --taxonomy a table with the columns label and order."
    elif unplaced := [name for name in names if order_of(name, lineages) is None]:
        yield f"The taxonomy has no order for {some(unplaced, 10)}. Those do not count as EPT."
    for order, meant in misspelled_orders(lineages).items():
        yield f"The taxonomy's order {order} does not count as EPT. Correct it if it is {meant}."
    if waiting := sum(each.taxon in UNNAMED for each in determined):
        yield (
            f"Specimens with no name yet: {waiting} of {len(determined)}. The plain counts and the "
            "indices leave them out."
        )


def _archive_gaps(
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
