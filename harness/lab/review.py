"""`harness review`: the page on which an expert goes through doubtful specimens, one at a time."""

import base64
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Bytes
from harness.data.contents import content_digest, jpeg
from harness.digests import digest
from harness.errors import FileError, HarnessError, Problem
from harness.lab.corrections import QUALITY_CONTROL
from harness.methods.samples import Sample
from harness.methods.workspace import Progress
from harness.models.identification import (
    ERROR,
    OK,
    REVIEW,
    UNKNOWN,
    USUAL_CONFIDENCE,
    Identification,
)
from harness.models.prediction_files import Predictions, as_read, companion_of, read_predictions
from harness.output import OutputKind, check_output, fill_page, output_file
from harness.parallel import thread_map
from harness.runs.resources import Resources
from harness.spreadsheets import check_suffix
from harness.text import printable

_UNSURE = "unsure"


@dataclass(frozen=True)
class Case:
    """A specimen to decide on.

    Attributes:
        queue: why it is on the page.
        candidates: names with their probabilities. The first is the one that can be accepted.
    """

    sample: str
    specimen: str
    queue: str
    note: str
    candidates: Sequence[tuple[str, float | None]]
    views: Sequence[Sample]

    @property
    def shown(self) -> list[Sample]:
        places = np.linspace(0, len(self.views) - 1, min(len(self.views), _MOST_VIEWS))
        return [self.views[place] for place in places.round().astype(int)]


def review(
    predictions: Path | str,
    output: Path | str,
    *,
    check: int = 50,
    images: Path | str | None = None,
    jobs: int | None = None,
    report: Progress | None = None,
) -> dict[str, int]:
    """Write one offline page on which an expert accepts or corrects the model's names.

    Args:
        predictions: a table that `predict` wrote.
        output: the page to write.
        check: how many of the `ok` specimens are drawn at random, for quality control.
        images: the folder that was identified, if it has been moved.
        jobs: the cores that make the pictures.
        report: is told of progress.

    Returns:
        How many specimens are on the page for each reason.
    """
    if check < 0:
        raise HarnessError("--check must be 0 or more.")
    threads = Resources(jobs).workspace().threads
    table, page = (Path(each).expanduser().absolute() for each in (predictions, output))
    check_output(page, REVIEW_PAGE)
    read = read_predictions(table, Path(images).expanduser().absolute() if images else None)
    if not (cases := _cases(read, check)):
        raise HarnessError(f"No specimen in {table.name} is doubtful. Give --check more than 0.")
    remarks = list(_gaps(read))
    for message in remarks:
        Problem("review", message).report()
    taxonomy, examples = {}, {}
    if read.companion:
        taxonomy = dict(read.companion.taxonomy)
        examples = {as_read(name): own for name, own in read.companion.examples.items()}
    higher = {as_read(name) for lineage in taxonomy.values() for name in lineage.values() if name}
    names = [*read.classes, *sorted(higher - set(read.classes))]
    remedy = "If the photographs are elsewhere, give --images the folder that was identified."
    ReviewPage(table.name, cases, names, examples, remarks).write(page, threads, report, remedy)
    return dict(Counter(case.queue for case in cases))


def _cases(read: Predictions, check: int) -> list[Case]:
    """The specimens to review. They are drawn by hash, so a larger `check` only adds some."""
    by_status = {
        status: [each for each in read.rows if each.status == status]
        for status in (UNKNOWN, REVIEW, OK, ERROR)
    }
    drawn = sorted(by_status[OK], key=lambda each: digest(each.key))
    # A target precision holds for the `ok` answers together, so some of them may be unsure.
    unsure = [e for e in drawn[check:] if (e.confidence or 1) < USUAL_CONFIDENCE]
    queues = {
        UNKNOWN: sorted(by_status[UNKNOWN], key=lambda each: -(each.novelty or 0)),
        REVIEW: sorted(by_status[REVIEW], key=lambda each: each.confidence or 0),
        _UNSURE: sorted(unsure, key=lambda each: each.confidence or 0),
        ERROR: by_status[ERROR],
        QUALITY_CONTROL: drawn[:check],
    }
    return [_case(each, queue) for queue, own in queues.items() for each in own]


def _case(specimen: Identification, queue: str) -> Case:
    row = specimen
    named = [
        (row.label, None if specimen.is_edited else row.confidence),
        (row.second, row.second_confidence),
        (row.third, row.third_confidence),
    ]
    return Case(*row.key, queue, row.note, [each for each in named if each[0]], specimen.views)


def _gaps(read: Predictions) -> Iterator[str]:
    if read.companion is None:
        yield (
            f"There is no {companion_of(read.path).name} for this table, so the page has only each "
            "specimen's first view, and no examples. `harness predict --output` writes that file."
        )
    elif not read.companion.examples:
        yield "The model carries no example pictures. Train it again, with --examples 3, for some."


_PAGE = Path(__file__).with_name("assets") / "review.html"
_MOST_VIEWS = 6
_LARGEST_SIDE, _SMALLEST_SIDE = 1024, 420
_PICTURES_AT_FULL_SIZE = 600
REVIEW_PAGE = OutputKind(
    "a review page", lambda file: b'content="harness review"' in file.read(512)
)


@dataclass(frozen=True)
class ReviewPage:
    """`names` are offered as the expert types, and `examples` has JPEG files by name."""

    title: str
    cases: Sequence[Case]
    names: Sequence[str]
    examples: Mapping[str, Sequence[Bytes]]
    remarks: Sequence[str]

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
            "names": list(self.names),
            "examples": [[name, list(map(_text, own))] for name, own in self.examples.items()],
            "cases": list(thread_map(_payload, self.cases, threads)),
        }
        scripts, styles = ("decisions", "review"), ("common", "review")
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


def _payload(case: Case) -> dict[str, Any]:
    """The browser keeps a decision under `key`, which outlasts writing the page again."""
    content = ""
    with suppress(FileError, IndexError):
        content = content_digest(case.views[0].path)
    return {
        "key": digest(case.sample, case.specimen, content or [str(v.path) for v in case.views])[
            :20
        ],
        **{
            name: printable(getattr(case, name)) for name in ("sample", "specimen", "queue", "note")
        },
        "candidates": [[name, share and round(share, 3)] for name, share in case.candidates],
        "originals": [view.path.as_uri() for view in case.shown],
        "views": len(case.views),
    }


def _text(file: Bytes) -> str:
    return base64.b64encode(file.tobytes()).decode()
