"""A fitted method that is read once from its saved state, and scores images in this process."""

import importlib
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from harness.arrays import Floats, Ints
from harness.digests import rewound_sha256
from harness.errors import FileError, HarnessError, MethodError, Problem, with_traceback
from harness.features.measuring import Size
from harness.features.preparing import places_in_frame
from harness.features.sources import images_of
from harness.methods.answers import checked_local_scores
from harness.methods.building import make_recipe, read_fitted_document, saved_params
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.methods.samples import Sample
from harness.methods.timing import Seconds
from harness.methods.workspace import Workspace
from harness.parallel import libraries_on_one_thread
from harness.runs.helpers import helpers_needed
from harness.runs.pieces import (
    PHASE,
    Answers,
    Piece,
    Scorer,
    ask_helpers,
)
from harness.runs.plan import refuse_if_lacking
from harness.runs.resources import refuse_idle_device
from harness.state.cache import MemoryCache
from harness.vision.specimens import Prepared

_IMAGES_TOGETHER = 256
_FIRST_VERSION = re.compile(r" [\w-]+\.1\b")
_SOURCE_HASH = re.compile(r"\+\w+")
_BUILT_IN_VERSION = re.compile(r"(?:^|(?<=\())\d+(?![\d+])")  # a member's is in brackets


class Scored(NamedTuple):
    """`scores` and each of `vectors`, which `Novelty` reads, have a row for each sample.

    So has `novelty`, if the method has its own.
    """

    scores: Floats
    vectors: list[Floats]
    flaws: dict[Sample, str]
    sizes: dict[Sample, Size]
    novelty: Floats | None = None


class FittedMethod:
    """What answers for a `Model` and for an estimator. It keeps the file as first read.

    Args:
        file: open, with the saved state.
        name: what messages call it.
        registry: has the method's plugin.
        path: where helpers can read the file, if a large batch needs them.
    """

    def __init__(
        self, file: IO[bytes], name: str, registry: Registry, path: Path | None = None
    ) -> None:
        self.name, self.document = name, read_fitted_document(file, name)
        self.digest, self._registry, self._path = rewound_sha256(file), registry, path
        try:
            params = saved_params(registry, self.document)
            self.recipe = make_recipe(registry, self.document["method"], params)
        except HarnessError as error:
            remedy = "Install its plugin, or give it with --plugin."
            raise HarnessError(f"{name} needs code that is not here. {remedy} {error}") from error

    @property
    def is_plugin_edited(self) -> bool:
        """Whether outside code has changed since training. Built-ins are tested on old models."""
        now, then = map(_SOURCE_HASH.findall, (self.recipe.version, self.document["version"]))
        return now != then

    def check_device(self, device: str) -> None:
        refuse_idle_device(device, [[self.recipe]], self._registry)

    def score(self, samples: Sequence[Sample], n_classes: int, workspace: Workspace) -> Scored:
        """Prepare, describe and score checked samples. The method learns nothing else of them."""
        if not samples:
            return Scored(np.empty((0, n_classes)), [], {}, {})
        groups = self._groups(samples)
        # By content, so that the order tells the method nothing, as in a run.
        order = np.lexsort((np.array([sample.digest for sample in samples]), groups))
        starts = np.searchsorted(groups[order], groups[order][::_IMAGES_TOGETHER]).tolist()
        rows = np.split(order, list(dict.fromkeys(starts))[1:])
        pieces = [Piece([samples[n] for n in own], groups[own]) for own in rows]
        with in_this_process(self.recipe):
            parts = list(self._answers(pieces, n_classes, workspace))
        scores, vectors, flaws, sizes, novelty = zip(*parts, strict=True)
        back = np.argsort(order)
        return Scored(
            np.concatenate(scores)[back],
            [np.concatenate(own)[back] for own in zip(*vectors, strict=True)],
            {samples[n]: flaw for n, flaw in zip(order, chain(*flaws), strict=True) if flaw},
            {samples[n]: Size(*own) for n, own in zip(order, chain(*sizes), strict=True) if own},
            None if novelty[0] is None else np.concatenate(novelty)[back],
        )

    def _groups(self, samples: Sequence[Sample]) -> Ints:
        """A number for each sample, by content. Views share one only if the method joins them."""
        by_content = np.argsort([sample.digest for sample in samples], kind="stable").tolist()
        first, groups = dict[object, int](), np.empty(len(samples), np.int64)
        for place, n in enumerate(by_content):
            is_view = self.recipe.joins_views and samples[n].specimen is not None
            groups[n] = first.setdefault(
                (samples[n].lot, samples[n].specimen) if is_view else n, place
            )
        return groups

    def local_scores(
        self, samples: Sequence[Sample], n_classes: int, workspace: Workspace
    ) -> list[tuple[Floats, Floats] | None]:
        """As `Method.local_scores`, but with places from 0 to 1 across each whole picture."""
        if self.recipe.reads_inputs:  # a batch's record does not keep them
            return [None] * len(samples)
        with in_this_process(self.recipe):
            recipe = self._restored
            images = recipe.view(images_of(samples, recipe, workspace))

            def own(i: int) -> tuple[Floats, Floats] | None:
                if (found := checked_local_scores(recipe, images, i, n_classes)) is None:
                    return None
                whole = Prepared(*images.frame(i))
                return places_in_frame(found[0], whole, recipe.extraction), found[1]

            return list(workspace.stream(own, range(len(samples))))

    def _answers(
        self, pieces: Sequence[Piece], n_classes: int, workspace: Workspace
    ) -> Iterator[Answers]:
        scorer = Scorer(self._restored, self.document, self.digest, n_classes)
        inner, cache, threads = workspace, workspace.cache, workspace.threads
        if pieces[1:]:  # one bar for them all
            inner = Workspace(cache, threads=threads, device=workspace.device)
        uses_torch = self.recipe.is_pretrained or workspace.device != "cpu"
        model = None if isinstance(cache, MemoryCache) or uses_torch else self._path
        total, done, is_helped = sum(len(piece.samples) for piece in pieces), 0, False
        for number, piece in enumerate(pieces):
            workspace.report(PHASE, total if is_helped else done, total)
            start = Seconds.now()
            yield scorer.answers(piece, inner, inner)
            spent, left = Seconds.now() - start, pieces[number + 1 :]
            done += len(piece.samples)
            if isinstance(cache, MemoryCache):
                cache.empty()
            # The first piece's time is mostly that of loading code.
            may_ask = number and not is_helped
            if model and may_ask and (count := helpers_needed(spent, len(left), threads)):
                ask_helpers(
                    count, left, model, self.recipe, self._registry, workspace, images_before=done
                )
                is_helped = True
        workspace.report(PHASE, total, total)

    @cached_property
    def _restored(self) -> Recipe:
        """Not before it is needed: `harness show` wants no network built or downloaded."""
        recipe, document = self.recipe, self.document
        if _behind_answers(recipe.version) != _behind_answers(document["version"]):
            message = (
                f"{recipe.name} has changed since {self.name} was trained, so its answers and "
                "confidences may differ."
            )
            Problem("changed method", message, "Train it again.").report()
        # A file of format 3 may have the name of a hub's backbone in place of its digest.
        present = [*recipe.file_digests, *(v for r in recipe.family() for v in r.params.values())]
        if any(each not in present for each in document.get("file_digests", [])):
            raise MethodError(
                f"The files that the descriptor of {self.name} reads, such as a backbone's folder, "
                "are missing or have changed. Put them back, or train it again."
            )
        return recipe.restore(document, self.digest)


def _behind_answers(version: str) -> str:
    """The part of a version on which the answers of a trained model rest.

    A built-in method's own number outdates its runs, while its old models keep their answers.
    Naming a routine that has never changed changes nothing.
    """
    return _BUILT_IN_VERSION.sub("", _FIRST_VERSION.sub("", version))


@contextmanager
def in_this_process(recipe: Recipe) -> Iterator[None]:
    """Run a method's code as a worker would: with its threads, its prints and its errors."""
    for member in recipe.family():
        refuse_if_lacking(type(member.method))
        for module in member.method.requires:
            importlib.import_module(module)  # a library's threads can be limited only once loaded
    try:
        with libraries_on_one_thread(), redirect_stdout(sys.stderr):
            yield
    except (FileError, MethodError):
        raise
    except HarnessError as error:
        raise MethodError(str(error)) from error
    except (Exception, SystemExit) as error:
        raise MethodError(with_traceback(error)) from error
