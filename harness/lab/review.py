"""`harness review`: the page on which an expert decides the doubtful specimens."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.data.decisions import QUALITY_CONTROL
from harness.errors import Conflicts, HarnessError, MethodError, Problem
from harness.lab.predictions import Predictions, as_read
from harness.lab.quality import USUAL_CHECK
from harness.lab.reasons import model_of, reason_maps
from harness.lab.record import PathLike, Record, absolute, open_record, replaced_views
from harness.lab.review_page import REVIEW_PAGE, Case, ReviewPage
from harness.methods.registry import Plugins, as_registry
from harness.methods.samples import Sample
from harness.methods.timing import Progress
from harness.methods.workspace import Workspace
from harness.models.identification import (
    ERROR,
    OK,
    REVIEW,
    UNKNOWN,
    USUAL_CONFIDENCE,
    Identification,
)
from harness.models.prediction_files import companion_of
from harness.output import check_output
from harness.parallel import thread_map
from harness.runs.resources import Resources
from harness.text import relative_path, some, suggestion

_UNSURE = "unsure"
_IF_ELSEWHERE = "If the photographs are elsewhere, give --images the folder that was identified."


def review(
    predictions: PathLike,
    output: PathLike,
    *,
    check: int = USUAL_CHECK,
    only: Sequence[str] = (),
    taxonomy: PathLike | None = None,
    samples: PathLike | None = None,
    images: PathLike | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    model: PathLike | None = None,
    plugins: Plugins = (),
    jobs: int | None = None,
    report: Progress | None = None,
) -> dict[str, int]:
    """Write one offline page on which an expert accepts or corrects the model's names.

    Args:
        predictions: a table that `predict` wrote.
        output: the page to write.
        check: how many of the `ok` specimens are drawn at random, for quality control.
        only: the samples to put on the page, for one of several experts. The default is all.
        taxonomy, samples, images, label_column, encoding: as for `report`. The page shows the
            taxa's names and the samples' sites.
        model: the model's file, if it has been moved. It shows which parts spoke for a name.
        plugins: as for `predict`.
        jobs: the cores that make the pictures.
        report: is told of progress.

    Returns:
        How many specimens are on the page for each reason.
    """
    if check < 0:
        raise HarnessError("--check must be 0 or more.")
    workspace = Resources(jobs).workspace(report=report)
    threads, page, conflicts = workspace.threads, absolute(output), Conflicts()
    check_output(page, REVIEW_PAGE)
    record = open_record(
        predictions,
        conflicts,
        taxonomy=taxonomy,
        samples=samples,
        images=images,
        label_column=label_column,
        encoding=encoding,
        needs_events=bool(samples),
    )
    read, wanted = record.predictions, {only} if isinstance(only, str) else set(only)
    conflicts += (
        f"--only {name} is no sample of {read.path.name}.{suggestion(name, record.events)}"
        for name in sorted(wanted - record.events.keys())
    )
    queued = [(r, queue) for r, queue in _queued(record, check) if r.sample in wanted or not wanted]
    dishes = [dish for dish in read.dishes.values() if dish.lot in wanted or not wanted]
    replaced = thread_map(replaced_views, [dishes, *(row.views for row, _ in queued)], threads)
    if files := sorted({relative_path(view.path, read.root) for own in replaced for view in own}):
        conflicts.append(
            f"These photographs have been replaced since they were identified: {some(files, 10)}. "
            "Restore them, give --images the folder that has the old ones, or run predict again."
        )
    conflicts.stop_if_any()
    if not (queued or dishes):
        raise HarnessError(f"No specimen in {read.path.name} is doubtful. Give a larger --check.")
    cases, shown = [_case(record, *each) for each in queued], {row.key for row, _ in queued}
    reasons, why_none = _reasons(
        cases, read, absolute(model) if model else None, plugins, workspace
    )
    for message in (remarks := list(filter(None, [*_gaps(read), why_none]))):
        Problem("review", message).report()
    others = [_case(record, row, "") for row in read.rows if row.key not in shown]
    examples = read.companion.examples if read.companion else {}
    ReviewPage(
        title=read.path.name,
        cases=cases,
        taxonomy=record.taxonomy,
        examples={as_read(name): own for name, own in examples.items()},
        remarks=remarks,
        others=others,
        drawn=check,
        sites={name: event.site for name, event in record.events.items() if event.site not in name},
        dishes=list(read.dishes.values()),
        only=wanted,
        reasons=reasons,
    ).write(page, threads, report, _IF_ELSEWHERE)
    return dict(Counter(case.queue for case in cases))


def _queued(record: Record, check: int) -> list[tuple[Identification, str]]:
    """The specimens to review, and why. A larger `check` only adds some."""
    by_status = {
        status: [each for each in record.predictions.rows if each.status == status]
        for status in (UNKNOWN, REVIEW, ERROR)
    }
    sure = [each.specimen for each in record.in_random_order]
    # A target precision holds for the `ok` answers together, so some of them may be unsure.
    unsure = [row for row in sure[check:] if (row.confidence or 1) < USUAL_CONFIDENCE]
    queues = {
        UNKNOWN: sorted(by_status[UNKNOWN], key=lambda each: -(each.novelty or 0)),
        REVIEW: sorted(by_status[REVIEW], key=lambda each: each.confidence or 0),
        _UNSURE: sorted(unsure, key=lambda each: each.confidence or 0),
        ERROR: by_status[ERROR],
        QUALITY_CONTROL: sure[:check],
    }
    return [
        (row, queue) for queue, own in queues.items() for row in own if row.status in (queue, OK)
    ]


def _case(record: Record, row: Identification, queue: str) -> Case:
    named = [
        (row.label, None if row.is_edited else row.confidence),
        (row.second, row.second_confidence),
        (row.third, row.third_confidence),
    ]
    # A table of an earlier harness may have a whole path in a note.
    note = row.note.replace(f"{record.predictions.root}{os.sep}", "")
    content = next(record.contents(row), "")
    candidates = [own for own in named if own[0]]
    return Case(*row.key, content, queue, note, candidates, row.views, row.likes)


def _reasons(
    cases: Sequence[Case],
    read: Predictions,
    file: Path | None,
    plugins: Plugins,
    workspace: Workspace,
) -> tuple[dict[Sample, list[bytes]], str]:
    """The maps, and a remark if the model is not at hand. The page is of use without them."""
    lack, registry = "The page cannot show which parts spoke for a name", as_registry(plugins)
    wanted = [(view, [name for name, _ in c.candidates]) for c in cases for view in c.shown]
    try:
        if model := model_of(read, file, registry):
            return reason_maps(model, wanted, read.root, workspace), ""
    except (HarnessError, MethodError) as error:
        if file:
            raise
        Problem("review", str(error)).report()  # it may have a path, and the page is sent on
        return {}, f"{lack}, since the model cannot be run here."
    is_missed = read.companion and read.companion.model_digest
    return {}, f"{lack}, since the model has moved or changed. Give --model." if is_missed else ""


def _gaps(read: Predictions) -> Iterator[str]:
    if read.companion is None:
        yield (
            f"There is no {companion_of(read.path).name} for this table, so the page has only each "
            "specimen's first view, and no examples. `harness predict --output` writes that file."
        )
    elif not read.companion.examples:
        yield "The model carries no example pictures. Train it again, with --examples, for some."
