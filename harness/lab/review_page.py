"""The review page as a file: its specimens, their pictures and their dishes."""

import base64
import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from harness.arrays import Bytes
from harness.data.contents import jpeg
from harness.data.decisions import picture_id
from harness.data.taxonomy import Taxonomy
from harness.digests import digest
from harness.errors import FileError, HarnessError, Problem
from harness.methods.samples import Sample
from harness.methods.timing import Progress
from harness.models.examples import SHOWN
from harness.output import OutputKind, fill_page, output_file, way_to
from harness.parallel import thread_map
from harness.spreadsheets import check_suffix
from harness.text import printable

_PAGE = Path(__file__).with_name("assets") / "review.html"
_MOST_VIEWS = 6
_LARGEST_SIDE, _SMALLEST_SIDE = 1024, 420
_PICTURES_AT_FULL_SIZE = 600
_LARGEST_DISH, _SMALLEST_DISH, _DISHES_AT_FULL_SIZE = 2400, 1400, 50
REVIEW_PAGE = OutputKind(
    "a review page", lambda file: b'content="harness review"' in file.read(512)
)


@dataclass(frozen=True)
class Case:
    """A specimen to decide on.

    Attributes:
        content: the digest of its first picture, to which a decision is bound.
        queue: why it is on the page.
        candidates: names with their probabilities. The first is the one that can be accepted.
        likes: by name, the numbers of the examples to show. The default is the first few.
    """

    sample: str
    specimen: str
    content: str
    queue: str = ""
    note: str = ""
    candidates: Sequence[tuple[str, float | None]] = ()
    views: Sequence[Sample] = ()
    likes: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @property
    def shown(self) -> list[Sample]:
        places = np.linspace(0, len(self.views) - 1, min(len(self.views), _MOST_VIEWS))
        return [self.views[place] for place in places.round().astype(int)]


@dataclass(frozen=True)
class ReviewPage:
    """All that a page holds.

    Attributes:
        taxonomy: its names are offered as the expert types.
        examples: JPEG files, by class.
        others: the rest of the batch. Decisions on them are loaded and saved, but not shown.
        drawn: the size of the batch's random sample.
        sites: by sample.
        dishes: those of the batch, each with its name as `specimen` and its sample as `lot`.
        only: the samples whose dishes are shown. The default is all.
        reasons: for a view, a PNG file to lay over it for each of its case's candidates.
    """

    title: str
    cases: Sequence[Case]
    taxonomy: Taxonomy
    examples: Mapping[str, Sequence[Bytes]]
    remarks: Sequence[str] = ()
    others: Sequence[Case] = ()
    drawn: int = 0
    sites: Mapping[str, str] = field(default_factory=dict)
    dishes: Sequence[Sample] = ()
    only: Collection[str] = ()
    reasons: Mapping[Sample, Sequence[bytes]] = field(default_factory=dict)

    def write(self, path: Path, threads: int, report: Progress | None, remedy: str) -> None:
        """`remedy` says what to do about pictures that cannot be read."""
        check_suffix(path, [".html", ".htm"])
        # In the order of their files, so that a dish is decoded once.
        views = sorted({view for case in self.cases for view in case.shown}, key=_file_and_region)
        dishes = [dish for dish in self.dishes if dish.lot in self.only or not self.only]
        sides = dict.fromkeys(
            views, _side(views, _LARGEST_SIDE, _SMALLEST_SIDE, _PICTURES_AT_FULL_SIZE)
        )
        sides |= dict.fromkeys(
            dishes, _side(dishes, _LARGEST_DISH, _SMALLEST_DISH, _DISHES_AT_FULL_SIZE)
        )
        numbers, errors = {view: number for number, view in enumerate(sides)}, list[FileError]()

        def picture(view: Sample) -> str:
            try:
                return _text(jpeg(view, sides[view]))
            except FileError as error:
                errors.append(error)
                return ""

        def pictures() -> Iterator[str]:
            for done, text in enumerate(thread_map(picture, sides, threads)):
                if report:
                    report("pictures", done, len(sides))
                yield text

        likes = {
            (name, n) for c in self.cases for name, _ in c.candidates for n in self._likes(c, name)
        }
        payload = {
            "file": f"{path.stem}-corrections.csv",
            "drawn": self.drawn,
            "names": [[name, str(self.taxonomy[name])] for name in self._labels()],
            "sites": [list(map(printable, pair)) for pair in self.sites.items()],
            "examples": [
                [name, [_text(file) if (name, n) in likes else "" for n, file in enumerate(own)]]
                for name, own in self.examples.items()
            ],
            "cases": [self._identity(c) | self._shown(c, numbers, path.parent) for c in self.cases],
            "others": list(map(self._identity, self.others)),
            "dishes": [
                self._identity(Case(dish.lot, str(dish.specimen), dish.content))
                | {
                    "name": printable(str(dish.specimen)),
                    "size": dish.size,
                    "number": numbers.get(dish),
                }
                for dish in self.dishes
            ],
        }
        scripts, styles = ("decisions", "views", "dishes", "review"), ("common", "review")
        page = fill_page(_PAGE, scripts, styles, page=self, payload=payload, pictures=pictures())
        with output_file(path, REVIEW_PAGE) as file:
            file.writelines(piece.encode() for piece in page)
            if errors and len(errors) == len(sides):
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

    def _identity(self, case: Case) -> dict[str, Any]:
        """The browser keeps its decisions under `key`, which outlasts writing the page again."""
        return {
            "key": digest(case.sample, case.specimen, case.content or self.title)[:20],
            "sample": printable(case.sample),
            "specimen": printable(case.specimen),
            "picture": case.content and picture_id(case.content),
        } | self._in_its_dish(case)

    @cached_property
    def _dish_numbers(self) -> dict[Path, int]:
        shown = (not self.only or dish.lot in self.only for dish in self.dishes)
        return {dish.path: n for n, dish in compress(enumerate(self.dishes), shown)}

    def _in_its_dish(self, case: Case) -> dict[str, Any]:
        """Every animal of a dish can be decided there, whether or not it is doubtful."""
        for view in case.views[:1]:
            if view.region and view.outline and view.path in self._dish_numbers:
                from harness.data.imaging.outlines import polygon  # OpenCV is slow to import

                pieces = polygon(view.region, view.outline)
                return {
                    "dish": self._dish_numbers[view.path],
                    "box": view.region,
                    "outline": "".join(f"M{' '.join(map(str, own.ravel()))}z" for own in pieces),
                    "candidates": [[name, _rounded(share), []] for name, share in case.candidates],
                }
        return {}

    def _shown(self, case: Case, numbers: Mapping[Sample, int], folder: Path) -> dict[str, Any]:
        return {
            "queue": case.queue,
            "note": printable(case.note),
            "candidates": [
                [n, _rounded(share), self._likes(case, n)] for n, share in case.candidates
            ],
            "shown": [
                {
                    "number": numbers[view],
                    "original": quote(os.fsencode(way_to(view.path, folder) or "")),
                    "reasons": list(map(_text, self.reasons.get(view, ()))),
                }
                for view in case.shown
            ],
            "views": len(case.views),
        }

    def _likes(self, case: Case, name: str) -> list[int]:
        files = self.examples.get(name, ())
        return [n for n in case.likes.get(name, range(SHOWN)) if n < len(files)]


def _file_and_region(view: Sample) -> tuple[Path, tuple[int, ...], str]:
    return view.path, view.region or (), f"{view.lot} {view.specimen}"


def _side(pictures: Sized, largest: int, smallest: int, at_full_size: int) -> int:
    """Past so many pictures, they shrink to keep the page's size."""
    return max(
        smallest, round(largest * math.sqrt(at_full_size / max(len(pictures), at_full_size)))
    )


def _rounded(share: float | None) -> float | None:
    return share and round(share, 3)


def _text(file: Bytes | bytes) -> str:
    return base64.b64encode(bytes(file)).decode()
