"""`harness report`: predictions and corrections become counts, indices, a page and an archive."""

import warnings
from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from harness.data.lineages import Lineages
from harness.data.taxonomy import lineages_in, taxonomy_table
from harness.errors import HarnessError, HarnessWarning
from harness.lab import tables
from harness.lab.corrections import determine
from harness.lab.counts import count
from harness.lab.darwin_core import Publisher, archive
from harness.lab.events import sample_events
from harness.lab.folder import write_folder
from harness.lab.gaps import gaps_of_archive, gaps_of_report
from harness.lab.indices import (
    read_tolerances,
    sample_indices,
)
from harness.lab.quality import error_rate
from harness.models.identification import UNNAMED
from harness.models.prediction_files import Predictions, read_predictions
from harness.output import fill_page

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
    if folder.suffix.lower() in (".html", ".csv", ".pdf", ".zip") and not folder.is_dir():
        raise HarnessError(f"A report is a folder of files. Give --output {folder.stem}, say.")
    read = read_predictions(table, _path(images) if images else None)
    known, tolerances = dict(read.companion.taxonomy if read.companion else {}), {}
    if taxonomy:
        options = {"label-column": label_column, "encoding": encoding}
        listed = taxonomy_table(_path(taxonomy), read.classes, options)
        known, tolerances = known | lineages_in(listed, read.classes), read_tolerances(listed)
    lineages, model = Lineages(known), read.companion.model if read.companion else None
    files = [corrections] if isinstance(corrections, Path | str) else corrections
    determined = determine(read, list(map(_path, files)), encoding, lineages)
    events = sample_events(read, _path(samples) if samples else None, encoding)
    counts = count(determined, read, lineages)
    indices = sample_indices(determined, lineages, tolerances)
    gaps = list(gaps_of_report(read, determined, lineages, tolerances))
    for message in [*gaps, *gaps_of_archive(events, [each.sample for each in indices], publisher)]:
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
