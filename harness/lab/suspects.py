"""`harness suspects`: the specimens whose labels a run's held-out answers speak against."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.arrays import Bytes
from harness.data.contents import content_digest, jpeg
from harness.data.taxonomy import Taxonomy
from harness.errors import FileError, HarnessError
from harness.lab.review_page import Case, ReviewPage
from harness.methods.samples import Sample, shown_content
from harness.models.calibration import HeldOut
from harness.models.examples import SHOWN
from harness.parallel import core_count
from harness.store.board import ClassScores
from harness.store.records import Run
from harness.store.results import Store


@dataclass(frozen=True)
class Suspect:
    """A tested specimen.

    Attributes:
        label: the name that the dataset gives it, with its probability in `label_confidence`.
        suggested: the likeliest other name, with its probability in `confidence`.
        paths: its images, from the dataset's folder.
        is_judged: whether the fold that tested it had learned its class from other specimens.
    """

    specimen: str
    label: str
    label_confidence: float
    suggested: str
    confidence: float
    paths: list[str]
    is_judged: bool = True

    @property
    def is_doubted(self) -> bool:
        return self.is_judged and self.confidence > self.label_confidence


def suspects(run: Run | str, *, db: Path | str | None = None) -> list[Suspect]:
    """Rank a run's specimens by how much likelier another name is than their label.

    Args:
        run: a stored run, or the start of its id.
        db: the database that holds it.

    Returns:
        Every tested specimen, with the most suspect first, and last those that were not judged.
    """
    store = Store(db)
    found = store.find(run if isinstance(run, str) else run.id)
    return rank_suspects(found, store.fold_scores(found.id))


def rank_suspects(run: Run, by_fold: Mapping[int, ClassScores]) -> list[Suspect]:
    if not run.folds:
        raise HarnessError(f"The run {run.id[:8]} has no finished fold. Run it again.")
    board, held_out = run.board, HeldOut.of(run, by_fold)
    rows, others = np.arange(len(held_out.labels)), held_out.shares.copy()
    own = others[rows, held_out.labels]
    others[rows, held_out.labels] = -1
    paths: list[list[str]] = [[] for _ in board.specimen_names]
    for path, number in zip(board.paths, board.specimens.tolist(), strict=True):
        paths[number].append(path)
    judged: set[int] = set()
    for fold in (board.folds[each.fold] for each in run.folds):
        is_learned = np.isin(board.labels[fold["test"]], board.labels[fold["train"]])
        judged.update(board.specimens[fold["test"]][is_learned].tolist())
    is_judged = np.isin(held_out.specimens, list(judged))
    return [
        Suspect(
            board.specimen_names[held_out.specimens[row]],
            board.classes[held_out.labels[row]],
            float(own[row]),
            board.classes[others[row].argmax()],
            float(others[row].max()),
            sorted(paths[held_out.specimens[row]]),
            bool(is_judged[row]),
        )
        for row in np.lexsort([own / np.maximum(others.max(axis=1), 1e-300), ~is_judged])
    ]


def write_suspects_page(run: Run, ranked: Sequence[Suspect], root: Path, path: Path) -> None:
    """The doubted specimens, beside the least suspect ones of their two names.

    Where none is doubted, the page shows the one that is nearest to it.
    """
    board = run.board
    regions = {board.specimen_names[n]: board.region(row) for row, n in enumerate(board.specimens)}

    def views(suspect: Suspect) -> list[Sample]:
        return [Sample(root / name, region=regions[suspect.specimen]) for name in suspect.paths]

    cases = [
        Case(
            *("", each.specimen, _content(views(each)[0])),
            *("suspect label", f"It is labelled {each.label}."),
            [(each.label, each.label_confidence), (each.suggested, each.confidence)],
            views(each),
        )
        for each in [own for own in ranked if own.is_doubted] or ranked[:1]
    ]
    examples: dict[str, list[Bytes]] = {name: [] for name in run.board.classes}
    for each in reversed(ranked):
        if len(examples[each.label]) < SHOWN and not each.is_doubted:
            with suppress(FileError):
                examples[each.label].append(jpeg(views(each)[0]))
    title = f"suspect labels in {run.board.dataset}"
    page = ReviewPage(title, cases, Taxonomy({}, run.board.classes), examples)
    page.write(path, core_count(), None, "")


def _content(view: Sample) -> str:
    return shown_content(content_digest(view.path), view.region)
