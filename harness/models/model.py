"""A model file: a fitted method, with its preprocessing, classes, score and calibration."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Bools, Bytes, Floats, Ints
from harness.errors import HarnessError, HarnessWarning
from harness.features.sources import FoldData, ImageFile
from harness.methods.building import make_recipe, read_model_file, saved_params
from harness.methods.registry import Registry
from harness.methods.samples import Sample
from harness.methods.workspace import Progress
from harness.models.calibration import Calibration, specimens_needed
from harness.models.identification import Identification, Identifier
from harness.models.novelty import USUAL_SHARE, Novelty, warn_if_unlike_training
from harness.runs.resources import Resources
from harness.runs.task import Task
from harness.state.cache import Cache

FORMAT = 3
"""A reader of format 2 would pass over the novelty and the taxonomy, and so answer otherwise."""


@dataclass(frozen=True)
class Model:
    """All that a model file holds, but the fitted state: only a worker needs that.

    Attributes:
        params: the method's parameters and the preprocessing.
        validation: the cross-validated run's summary, with `specimen_accuracy` and
            `image_accuracy`. If methods were `compared`, those two allow for the choice.
        training: how the training images were laid out: `specimen_rule`, `most_views`, `masks`,
            and `scales`, the values read as black and white in images of more than 8 bits.
            It has the `mask_pattern` and `exclude` that were given too, unless it is older.
            From format 3 it has the number of `specimens` in each class, and the images' `digests`.
        by_specimen, by_image: for a specimen with several views, and with one.
        unknown_share: the most of the known specimens that are to be called unknown.
        novelty: what tells those. An older model has none.
        held_out: the cross-validation's `labels`, `answers` and `shares`, by specimen.
        taxonomy: each class's taxon at each rank.
        examples: a few JPEG files of each class.
    """

    path: Path
    method: str
    version: str
    params: dict[str, Any]
    classes: list[str]
    validation: dict[str, Any]
    training: dict[str, Any]
    by_specimen: Calibration
    by_image: Calibration
    target_precision: float | None
    unknown_share: float = USUAL_SHARE
    novelty: Novelty | None = None
    held_out: dict[str, Any] | None = None
    taxonomy: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    examples: Mapping[str, list[Bytes]] = field(default_factory=dict)

    def scores(
        self,
        files: list[ImageFile],
        registry: Registry,
        resources: Resources,
        report: Progress | None,
    ) -> Floats:
        return self.scores_and_vectors(files, registry, resources, report)[0]

    def scores_and_vectors(
        self,
        files: list[ImageFile],
        registry: Registry,
        resources: Resources,
        report: Progress | None,
    ) -> tuple[Floats, list[Floats]]:
        """The vectors are those that `novelty` reads."""
        recipe = make_recipe(registry, self.method, self.params)
        if recipe.version != self.version:
            message = (
                f"{self.method} has changed since {self.path.name} was trained, so its answers and "
                "confidences may differ. Train it again."
            )
            warnings.warn(message, HarnessWarning, stacklevel=3)
        data = FoldData([], [], [], self.classes, files, "accuracy")
        task = Task.of(
            "predict", [recipe], data, registry, device=resources.device, file=str(self.path)
        )
        answer = resources.answer(task, report)
        Cache().prune()
        return np.asarray(answer["scores"]), answer["vectors"]

    def identifications(
        self, views: Sequence[Sample], root: Path, scores: Floats, vectors: Sequence[Floats]
    ) -> list[Identification]:
        """An answer for each specimen, from the scores and the vectors of its views."""
        by_specimen = defaultdict(list)
        for position, view in enumerate(views):
            by_specimen[view.lot, view.specimen].append(position)
        specimens = np.empty(len(views), np.int64)
        for number, own in enumerate(by_specimen.values()):
            specimens[own] = number
        best, shares, _ = self.answers(scores, specimens, self.target_precision)
        needed = self.needed(np.bincount(specimens) > 1, self.target_precision)
        strange = None
        if self.novelty:
            strange = self.novelty.judge(scores, vectors, specimens, self.unknown_share)
            warn_if_unlike_training(strange)
        identifier = Identifier(self.classes, self.taxonomy, self.target_precision)
        return [
            identifier.identify(
                [views[position] for position in own],
                root,
                scores[own],
                shares[n],
                best[n],
                needed[n],
                novelty=float(strange.novelty[n]) if strange else None,
                is_unknown=bool(strange and strange.is_unknown[n]),
                is_foreign=bool(strange and strange.is_beyond_all[n]),
            )
            for n, own in enumerate(by_specimen.values())
        ]

    def answers(
        self, scores: Floats, specimens: Ints, precision: float | None
    ) -> tuple[Ints, Floats, list[bool]]:
        """For specimens numbered from 0: the class, all probabilities, and whether it is sure."""
        several = np.bincount(specimens) > 1
        answers, shares = self.by_specimen.answers(scores, specimens)
        shares[~several] = self.by_image.answers(scores, specimens)[1][~several]
        needed = self.needed(several, precision)
        if np.isinf(needed).any() and precision:
            warnings.warn(out_of_reach(precision), HarnessWarning, stacklevel=3)
        return answers, shares, (shares[np.arange(len(answers)), answers] >= needed).tolist()

    def needed(self, has_several_views: Bools, precision: float | None) -> Floats:
        """The confidence that each specimen's answer needs."""
        if precision is None:
            return np.zeros(len(has_several_views))
        thresholds = (own.threshold(precision) for own in (self.by_specimen, self.by_image))
        return np.asarray(np.where(has_several_views, *thresholds))

    def summary(self) -> dict[str, Any]:
        """As JSON. `threshold` is null where no confidence is enough."""
        precision, levels = self.target_precision, {}
        for name, own in (("specimen", self.by_specimen), ("image", self.by_image)):
            threshold = 0.0 if precision is None else own.threshold(precision)
            levels[name] = {
                "threshold": threshold if math.isfinite(threshold) else None,
                **outcome(own.correct.tolist(), (own.confidences >= threshold).tolist()),
            }
        plain = ("method", "version", "params", "classes", "validation", "target_precision")
        return {"model": str(self.path), **{n: getattr(self, n) for n in plain}} | {
            "unknown_share": self.unknown_share if self.novelty else None,
            "held_out": levels,
            "taxa": [self._taxon(label) for label in range(len(self.classes))],
        }

    def _taxon(self, label: int) -> dict[str, Any]:
        """Precision and recall are those of the held-out specimens, if all are answered."""
        name, counts = self.classes[label], self.training.get("specimens")
        is_it, is_called = np.empty((2, 0), np.bool_)
        if self.held_out:
            is_it, is_called = (self.held_out[own] == label for own in ("labels", "answers"))
        return {
            "taxon": name,
            "specimens": counts and counts[label],
            "precision": float(is_it[is_called].mean()) if is_called.any() else None,
            "recall": float(is_called[is_it].mean()) if is_it.any() else None,
            "lineage": {rank: own for rank, own in self.taxonomy.get(name, {}).items() if own},
        }


def outcome(correct: list[bool], answered: list[bool]) -> dict[str, Any]:
    given = [right for right, sure in zip(correct, answered, strict=True) if sure]
    return {
        "count": len(correct),
        "accuracy": sum(correct) / len(correct),
        "answered": len(given) / len(correct),
        "precision": sum(given) / len(given) if given else None,
    }


def out_of_reach(precision: float) -> str:
    return (
        f"The held-out answers cannot vouch for a precision of {precision:g}, so all need review. "
        f"That takes {specimens_needed(precision)} confident specimens with no error, or more with "
        "some. Add specimens or views, try another method, or lower --target-precision."
    )


def check_precision(precision: float | None) -> None:
    if precision is not None and not 0 < precision < 1:
        raise HarnessError("--target-precision must lie between 0 and 1, such as 0.95.")


def load_model(path: Path | str, *, registry: Registry | None = None) -> Model:
    """Open a model file, without running any code from it.

    Args:
        path: a file that `train` wrote.
        registry: must hold the plugin of the model's method. The default is the installed plugins.

    Returns:
        All that the file says of the model.
    """
    path = Path(path).expanduser().absolute()
    # Loading the plugins declares the classes that the file may name.
    registry = registry or Registry()
    document = read_model_file(path)
    if not isinstance(document.get("model_format"), int):
        raise HarnessError(
            f"{path} has no classes or preprocessing. Write one with `harness train`."
        )
    if document["model_format"] > FORMAT:
        raise HarnessError(f"A newer harness wrote {path}. Upgrade to open it.")
    try:
        document |= {
            name: Calibration(**{key: np.array(items) for key, items in document[name].items()})
            for name in ("by_specimen", "by_image")
        }
        document |= {"path": path, "params": document["descriptors"] | document["params"]}
        if document.get("novelty"):
            document["novelty"] = Novelty.from_state(document["novelty"])
        model = Model(
            **{own.name: document[own.name] for own in fields(Model) if own.name in document}
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise HarnessError(
            f"Cannot open {path}: its content is not understood ({error})."
        ) from error
    try:
        recipe = make_recipe(registry, model.method, saved_params(registry, document))
    except HarnessError as error:
        remedy = "Install its plugin, or give it with --plugin."
        raise HarnessError(f"{path} needs code that is not here. {remedy} {error}") from error
    apart = {name: value for name, value in recipe.params.items() if "." in name}
    return replace(model, params=model.params | apart)
