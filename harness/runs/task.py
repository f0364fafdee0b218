"""A task: one piece of work for a worker, described in plain values."""

import gzip
import io
import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, Self

from harness.digests import digest
from harness.errors import HarnessError
from harness.methods.building import make_recipe
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.methods.samples import Fingerprint, Levels, Outline, Sample
from harness.methods.workspace import Workspace
from harness.state.cache import Cache

_SIDES = ("train", "test", "validation")
_as_json = json.JSONEncoder(default=str).encode


@dataclass(frozen=True)
class Task:
    """All that a worker learns of its work. The test samples have no labels or specimens.

    Attributes:
        kind: "evaluate" scores `test` after fitting on `train`, "fit" writes the fitted method to
            `file`, "identify" scores `test` with the model in `file`, "extract" only describes
            `test`, and "check" runs those of `harness check`.
        candidates: the params of one recipe, or of those that the training fold chooses among.
        identities: each one's version and identity, which those in the worker must agree with.
        memory_budget: what `harness.memory_budget` gives, as the plan settled it.
        parts: for each of `train`, the fold that tests it; see `TrainingImages.parts`.
        groups: which of `test` show one animal. Only a method that joins views is told, and
            otherwise it is here only if the harness `judges_novelty`.
        cuts: where the pieces of `test` that are identified together start and end.
        peers: how many such tasks run side by side in place of one, this one included.
        lineages: those of the training classes, for a method that reads the taxonomy.
    """

    kind: Literal["evaluate", "fit", "identify", "extract", "check"]
    method: str
    candidates: list[dict[str, Any]]
    identities: list[list[str]]
    plugin_files: list[str]
    cache_folder: str
    train: Sequence[Sample] = field(default=(), repr=False)
    test: Sequence[Sample] = field(default=(), repr=False)
    validation: Sequence[Sample] = field(default=(), repr=False)
    metric: str = "accuracy"
    seed: int = 0
    device: str = "cpu"
    memory_budget: float = math.inf
    file: str = ""
    parts: list[int] | None = field(default=None, repr=False)
    groups: list[int] | None = field(default=None, repr=False)
    cuts: Sequence[int] = field(default=(), repr=False)
    peers: int = 1
    judges_novelty: bool = False
    lineages: dict[str, dict[str, str]] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, recipes: Sequence[Recipe], registry: Registry, **work: Any) -> Self:
        """`work` has the `kind`, and any of the fields that have defaults."""
        return cls(
            **_naming(recipes),
            plugin_files=[str(path) for path in registry.files],
            cache_folder=str(Cache().folder),
            **work,
        )

    def describing(self, recipe: Recipe, samples: Sequence[Sample], peers: int) -> "Task":
        """A helper's task, which has this one's plugins and cache."""
        return Task(
            "extract",
            **_naming([recipe]),
            plugin_files=self.plugin_files,
            cache_folder=self.cache_folder,
            test=samples,
            peers=peers,
        )

    def recipes(self, registry: Registry) -> list[Recipe]:
        """Build the candidates again. One that differs would store its scores under a wrong id."""
        recipes = [make_recipe(registry, self.method, params) for params in self.candidates]
        for recipe, (version, identity) in zip(recipes, self.identities, strict=True):
            if recipe.version != version:
                raise HarnessError(
                    f"The code of {self.method} changed during the run, or differs in its worker: "
                    f"there it is version {recipe.version}, not {version}. Run it again, with "
                    "the same code everywhere."
                )
            if digest(recipe.identity) != identity:
                raise HarnessError(
                    f"A file that the settings of {self.method} name changed during the run, or "
                    "differs in its worker. Run it again, with the same files everywhere. If the "
                    "method writes there itself, leave that setting out of its identity()."
                )
        return recipes

    def workspace(self, **services: Any) -> Workspace:
        """One whose cache keys hold all of the task that bears on every method's results."""
        settings = [self.seed, self.metric, *[self.memory_budget] * (self.memory_budget < math.inf)]
        settings += [digest(self.lineages)] if self.lineages else []
        return Workspace(Cache(Path(self.cache_folder)), settings=settings, **services)

    def to_bytes(self) -> bytes:
        """Compressed JSON with a line for each sample, since millions would be gigabytes."""
        sides = {side: getattr(self, side) for side in _SIDES}
        head = vars(self) | {side: len(samples) for side, samples in sides.items()}
        with gzip.open(packed := io.BytesIO(), "wt", compresslevel=1, encoding="ascii") as file:
            for row in chain([head], map(_packed, chain(*sides.values()))):
                file.write(f"{_as_json(row)}\n")
        return packed.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        with gzip.open(io.BytesIO(packed), "rt", encoding="ascii") as file:
            head = next(rows := map(json.loads, file))
            sides = {side: [_unpacked(*row) for row in islice(rows, head[side])] for side in _SIDES}
        return cls(**head | sides)


def _naming(recipes: Sequence[Recipe]) -> dict[str, Any]:
    """The fields from which a worker builds these recipes again."""
    return {
        "method": recipes[0].method.name,
        "candidates": [recipe.params for recipe in recipes],
        "identities": [[recipe.version, digest(recipe.identity)] for recipe in recipes],
    }


def _packed(sample: Sample) -> list[Any]:
    """Only what a worker needs. The fingerprints are in the order of `Sample.files`."""
    given = (
        dict(sample.descriptors) if isinstance(sample.descriptors, Mapping) else sample.descriptors
    )
    known = (sample.fingerprints[path] for path in sample.files)
    return [
        sample.path,
        sample.label,
        sample.specimen,
        sample.mask,
        given,
        sample.region and [sample.region, sample.outline],
        [(each.digest, each.width, each.height, each.levels) for each in known],
        sample.inputs,
    ]


def _unpacked(
    path: Any,
    label: str,
    specimen: str | None,
    mask: Any,
    given: Any,
    part: Any,
    known: list[Any],
    inputs: Any,
) -> Sample:
    region, outline = part or (None, None)
    fingerprints: dict[Path, Fingerprint] = {}
    sample = Sample(
        path,
        sys.intern(label),
        specimen and sys.intern(specimen),
        mask,
        descriptors=given,
        region=region,
        outline=outline and Outline(*outline),
        fingerprints=fingerprints,
        inputs=inputs,
    )
    # Under the sample's own paths, since a second copy of each would be a third of its memory.
    for file, (content, width, height, levels) in zip(sample.files, known, strict=True):
        fingerprints[file] = Fingerprint(content, width, height, levels=levels and Levels(*levels))
    return sample
