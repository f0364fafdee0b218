"""`harness review`: the page on which an expert decides the doubtful specimens."""

import base64
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from harness.arrays import Bytes
from harness.data.contents import jpeg
from harness.data.decisions import QUALITY_CONTROL, picture_id
from harness.data.taxonomy import Taxonomy
from harness.digests import digest
from harness.errors import Conflicts, FileError, HarnessError, Problem
from harness.lab.predictions import Predictions, as_read
from harness.lab.quality import USUAL_CHECK
from harness.lab.record import PathLike, Record, absolute, open_record, replaced_views
from harness.methods.samples import Sample
from harness.methods.timing import Progress
from harness.models.identification import (
    ERROR,
    OK,
    REVIEW,
    UNKNOWN,
    USUAL_CONFIDENCE,
    Identification,
)
from harness.models.prediction_files import companion_of
from harness.output import OutputKind, check_output, fill_page, output_file, way_to
from harness.parallel import thread_map
from harness.runs.resources import Resources
from harness.spreadsheets import check_suffix
from harness.text import printable, relative_path, some, suggestion

_UNSURE = "unsure"


@dataclass(frozen=True)
class Case:
    """A specimen to decide on.

    Attributes:
        content: the digest of its first picture, to which a decision is bound.
        queue: why it is on the page.
        candidates: names with their probabilities. The first is the one that can be accepted.
    """

    sample: str
    specimen: str
    content: str
    queue: str = ""
    note: str = ""
    candidates: Sequence[tuple[str, float | None]] = ()
    views: Sequence[Sample] = ()

    @property
    def shown(self) -> list[Sample]:
        places = np.linspace(0, len(self.views) - 1, min(len(self.views), _MOST_VIEWS))
        return [self.views[place] for place in places.round().astype(int)]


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
        jobs: the cores that make the pictures.
        report: is told of progress.

    Returns:
        How many specimens are on the page for each reason.
    """
    if check < 0:
        raise HarnessError("--check must be 0 or more.")
    threads, page, conflicts = Resources(jobs).workspace().threads, absolute(output), Conflicts()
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
    replaced = thread_map(replaced_views, [row for row, _ in queued], threads)
    if files := [relative_path(view.path, read.root) for own in replaced for view in own]:
        conflicts.append(
            f"These photographs have been replaced since they were identified: {some(files, 10)}. "
            "Restore them, give --images the folder that has the old ones, or run predict again."
        )
    conflicts.stop_if_any()
    if not queued:
        raise HarnessError(f"No specimen in {read.path.name} is doubtful. Give a larger --check.")
    for message in (remarks := list(_gaps(read))):
        Problem("review", message).report()
    cases, shown = [_case(record, *each) for each in queued], {row.key for row, _ in queued}
    others = [_case(record, row, "") for row in read.rows if row.key not in shown]
    examples = read.companion.examples if read.companion else {}
    ReviewPage(
        *(read.path.name, cases, record.taxonomy),
        {as_read(name): own for name, own in examples.items()},
        *(remarks, others, check),
        {sample: event.site for sample, event in record.events.items() if event.site not in sample},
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
    return Case(*row.key, content, queue, note, [own for own in named if own[0]], row.views)


def _gaps(read: Predictions) -> Iterator[str]:
    if read.companion is None:
        yield (
            f"There is no {companion_of(read.path).name} for this table, so the page has only each "
            "specimen's first view, and no examples. `harness predict --output` writes that file."
        )
    elif not read.companion.examples:
        yield "The model carries no example pictures. Train it again, with --examples 3, for some."


_PAGE = Path(__file__).with_name("assets") / "review.html"
_IF_ELSEWHERE = "If the photographs are elsewhere, give --images the folder that was identified."
_MOST_VIEWS = 6
_LARGEST_SIDE, _SMALLEST_SIDE = 1024, 420
_PICTURES_AT_FULL_SIZE = 600
REVIEW_PAGE = OutputKind(
    "a review page", lambda file: b'content="harness review"' in file.read(512)
)


@dataclass(frozen=True)
class ReviewPage:
    """All that a page holds.

    Attributes:
        taxonomy: its names are offered as the expert types.
        examples: JPEG files, by class.
        others: the rest of the batch. Decisions on them are loaded and saved, but not shown.
        drawn: the size of the batch's random sample.
        sites: by sample.
    """

    title: str
    cases: Sequence[Case]
    taxonomy: Taxonomy
    examples: Mapping[str, Sequence[Bytes]]
    remarks: Sequence[str] = ()
    others: Sequence[Case] = ()
    drawn: int = 0
    sites: Mapping[str, str] = field(default_factory=dict)

    def write(self, path: Path, threads: int, report: Progress | None, remedy: str) -> None:
        """`remedy` says what to do about pictures that cannot be read."""
        check_suffix(path, [".html", ".htm"])
        views, errors = [view for case in self.cases for view in case.shown], list[FileError]()
        shrink = math.sqrt(_PICTURES_AT_FULL_SIZE / max(len(views), _PICTURES_AT_FULL_SIZE))
        side = max(_SMALLEST_SIDE, round(_LARGEST_SIDE * shrink))

        def picture(view: Sample) -> str:
            try:
                return _text(jpeg(view, side))
            except FileError as error:
                errors.append(error)
                return ""

        def pictures() -> Iterator[str]:
            for done, text in enumerate(thread_map(picture, views, threads)):
                if report:
                    report("pictures", done, len(views))
                yield text

        payload = {
            "file": f"{path.stem}-corrections.csv",
            "drawn": self.drawn,
            "names": [[name, str(self.taxonomy[name])] for name in self._labels()],
            "sites": [list(map(printable, pair)) for pair in self.sites.items()],
            "examples": [[name, list(map(_text, own))] for name, own in self.examples.items()],
            "cases": [self._identity(case) | _shown(case, path.parent) for case in self.cases],
            "others": list(map(self._identity, self.others)),
        }
        scripts, styles = ("decisions", "views", "review"), ("common", "review")
        page = fill_page(_PAGE, scripts, styles, page=self, payload=payload, pictures=pictures())
        with output_file(path, REVIEW_PAGE) as file:
            file.writelines(piece.encode() for piece in page)
            if errors and len(errors) == len(views):
                raise HarnessError(f"No picture for the page can be read. {errors[0]} {remedy}")
        if errors:
            message = (
                f"Pictures that are missing from the page: {len(errors)}. {errors[0]} {remedy}"
            )
            Problem("review", message).report()

    def _labels(self) -> Iterator[str]:
        guesses = (name for case in self.cases for name, _ in case.candidates)
        labels = dict.fromkeys([*self.taxonomy.names, *guesses])
        return (name for name in labels if self.taxonomy[name].is_named)

    def _identity(self, case: Case) -> dict[str, str]:
        """The browser keeps its decisions under `key`, which outlasts writing the page again."""
        return {
            "key": digest(case.sample, case.specimen, case.content or self.title)[:20],
            "sample": printable(case.sample),
            "specimen": printable(case.specimen),
            "picture": case.content and picture_id(case.content),
        }


def _shown(case: Case, folder: Path) -> dict[str, Any]:
    return {
        "queue": case.queue,
        "note": printable(case.note),
        "candidates": [[name, share and round(share, 3)] for name, share in case.candidates],
        "originals": [quote(os.fsencode(way_to(v.path, folder) or "")) for v in case.shown],
        "views": len(case.views),
    }


def _text(file: Bytes) -> str:
    return base64.b64encode(file.tobytes()).decode()
