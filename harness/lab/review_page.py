"""The page on which an expert goes through specimens, one at a time."""

import base64
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Bytes
from harness.data.contents import content_digest
from harness.digests import digest
from harness.errors import FileError, HarnessWarning
from harness.methods.samples import Sample
from harness.methods.workspace import Progress
from harness.models.pictures import jpeg
from harness.output import OutputKind, fill_page, output_file
from harness.parallel import thread_map
from harness.text import printable

_PAGE = Path(__file__).with_name("assets") / "review.html"
_MOST_VIEWS = 6
_LARGEST_SIDE, _SMALLEST_SIDE = 1024, 420
_PICTURES_AT_FULL_SIZE = 600
REVIEW_PAGE = OutputKind(
    "a review page", lambda file: b'content="harness review"' in file.read(512)
)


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
        views, errors = [view for case in self.cases for view in case.shown], list[FileError]()
        shrink = math.sqrt(_PICTURES_AT_FULL_SIZE / max(len(views), _PICTURES_AT_FULL_SIZE))
        side = max(_SMALLEST_SIDE, round(_LARGEST_SIDE * shrink))

        def picture(view: Sample) -> str:
            try:
                return _text(jpeg(view.path, side, view.levels))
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
            "cases": list(thread_map(_case, self.cases, threads)),
        }
        scripts, styles = ("decisions", "review"), ("common", "review")
        page = fill_page(_PAGE, scripts, styles, page=self, payload=payload, pictures=pictures())
        with output_file(path, REVIEW_PAGE) as file:
            file.writelines(piece.encode() for piece in page)
        if errors:
            message = (
                f"Pictures that are missing from the page: {len(errors)}. {errors[0]} {remedy}"
            )
            warnings.warn(message, HarnessWarning, stacklevel=3)


def _case(case: Case) -> dict[str, Any]:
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
