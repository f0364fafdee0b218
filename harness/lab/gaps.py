"""What the reader of a report should know to be missing from it."""

from collections.abc import Iterator, Mapping, Sequence

from harness.data.lineages import Lineages, name_key
from harness.lab.corrections import Determination
from harness.lab.darwin_core import Publisher
from harness.lab.events import Event
from harness.lab.indices import knows_orders, misspelled_orders, order_of
from harness.models.identification import UNNAMED
from harness.models.prediction_files import Predictions, companion_of
from harness.text import some


def gaps_of_report(
    read: Predictions,
    determined: Sequence[Determination],
    lineages: Lineages,
    tolerances: Mapping[str, float],
) -> Iterator[str]:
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
    if read.deleted:
        yield f"Specimens that were identified, and whose rows have been removed: {read.deleted}."
    if strangers := [row.specimen for row in read.strangers]:
        yield f"The model never saw {some(strangers, 3)}, so their samples have no estimates."
    names = sorted({each.taxon for each in determined if each.is_named})
    if not knows_orders(lineages):
        yield "There are no EPT indices. Give --taxonomy a table with the columns label and order."
    elif unplaced := [name for name in names if order_of(name, lineages) is None]:
        yield f"The taxonomy has no order for {some(unplaced, 10)}. Those do not count as EPT."
    for order, meant in misspelled_orders(lineages).items():
        yield f"The taxonomy's order {order} does not count as EPT. Correct it if it is {meant}."
    if tolerances and (unrated := [name for name in names if name_key(name) not in tolerances]):
        yield f"Hilsenhoff's index leaves out {some(unrated, 10)}, for want of a tolerance."
    if waiting := sum(each.taxon in UNNAMED for each in determined):
        yield (
            f"Specimens with no name yet: {waiting} of {len(determined)}. The plain counts and the "
            "indices leave them out."
        )


def gaps_of_archive(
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
