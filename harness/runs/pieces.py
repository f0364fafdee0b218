"""Scoring a batch piece by piece with a fitted method, and with helpers where threads are slow.

Each piece is kept in the cache, so that a command which was stopped goes on from there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Floats, Ints
from harness.digests import ROUTINE_VERSIONS, rewound_sha256
from harness.features.appearance import fixed_vectors
from harness.features.measuring import sizes_of
from harness.features.preparing import Preparer, cutting_out
from harness.features.sources import images_of
from harness.methods.answers import checked_novelty, checked_scores
from harness.methods.building import open_model_file, read_fitted_document
from harness.methods.memory import memory_budget
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.methods.samples import Sample
from harness.methods.workspace import Workspace
from harness.parallel import spans
from harness.runs.helpers import run_helpers
from harness.runs.task import Task
from harness.state.cache import MemoryCache

PHASE = "identifying"

Answers = tuple[Floats, list[Floats], list[str], list[tuple[float, ...]], Floats | None]
"""A piece's scores, its vectors for `Novelty`, its flaws, its sizes and a method's own novelty."""


class Piece(NamedTuple):
    """Samples that are scored together. Views that a method joins share a number in `groups`."""

    samples: Sequence[Sample]
    groups: Ints


@dataclass(frozen=True)
class Scorer:
    """A restored recipe, with the `document` and the `digest` of the file that it came from."""

    recipe: Recipe
    document: Mapping[str, Any]
    digest: str
    n_classes: int

    def answers(self, piece: Piece, keeper: Workspace, scratch: Workspace) -> Answers:
        """`keeper` caches the answers, and `scratch` the work that leads to them."""
        samples, groups = piece
        key = [
            (self.digest, self.recipe.version, ROUTINE_VERSIONS, keeper.device),
            [[s.key, repr(s.inputs)] for s in samples],
            (groups[1:] == groups[:-1]).tolist(),
        ]
        return keeper.cached(PHASE, key, lambda: self._work_out(piece, scratch), shared=True)

    def _work_out(self, piece: Piece, workspace: Workspace) -> Answers:
        recipe, samples = self.recipe, piece.samples
        images = images_of(samples, recipe, workspace).grouped(piece.groups)
        scores = checked_scores(recipe, images, self.n_classes)
        vectors = fixed_vectors(recipe, images) if self.document.get("novelty") else []
        flaws: dict[Sample, str] = {}
        for extraction in (cutting := cutting_out(recipe.family())):
            flaws |= Preparer(extraction, workspace).flaws(samples)
        sizes = sizes_of(samples, next(iter(cutting), None), workspace)
        sizes_or_nothing = [tuple(own or ()) for own in sizes]
        flawed = [flaws.get(sample, "") for sample in samples]
        return scores, vectors, flawed, sizes_or_nothing, checked_novelty(recipe, images)


def ask_helpers(
    helpers: int,
    pieces: Sequence[Piece],
    model: Path,
    recipe: Recipe,
    registry: Registry,
    workspace: Workspace,
    *,
    images_before: int,
) -> None:
    """Have workers put these pieces' answers in the cache."""

    def task(own: Sequence[Piece]) -> Task:
        return Task.of(
            [recipe],
            registry,
            kind="identify",
            file=str(model),
            test=[sample for piece in own for sample in piece.samples],
            groups=np.concatenate([piece.groups for piece in own]).tolist(),
            cuts=[0, *accumulate(len(piece.samples) for piece in own)],
            memory_budget=memory_budget(),
        )

    shares = spans(len(pieces), -(-len(pieces) // helpers))
    total = images_before + sum(len(piece.samples) for piece in pieces)
    run_helpers(
        [task(pieces[share]) for share in shares],
        workspace.threads,
        lambda done: workspace.report(PHASE, images_before + done, total),
    )


def help_with(task: Task, recipe: Recipe, workspace: Workspace) -> None:
    """A helper's part. Its images are quick, so writing each one's stages down would not pay."""
    with open_model_file(Path(task.file)) as file:
        document, digest = read_fitted_document(file, task.file), rewound_sha256(file)
    scorer = Scorer(recipe.restore(document, digest), document, digest, len(document["classes"]))
    groups = np.array(task.groups)
    for start, stop in pairwise(task.cuts):
        scratch = Workspace(MemoryCache(), threads=workspace.threads)
        scorer.answers(Piece(task.test[start:stop], groups[start:stop]), workspace, scratch)
        workspace.report(PHASE, stop, len(task.test))
