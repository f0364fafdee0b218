"""Any method as a scikit-learn classifier."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from harness import locations
from harness.arrays import Array, Floats
from harness.data.contents import fingerprints
from harness.data.imaging.scales import scales_of
from harness.data.in_memory import dataset_from_arrays, image_paths
from harness.errors import FileError
from harness.features.sources import FoldData, ImageFile
from harness.methods.building import make_recipe
from harness.methods.live import with_classes
from harness.methods.method import Method
from harness.methods.registry import as_registry
from harness.models.training import fit_and_save
from harness.parallel import core_count
from harness.runs.evaluation import Observer
from harness.runs.plan import make_plan
from harness.runs.resources import Resources
from harness.runs.task import Task
from harness.state.cache import Cache

_OPTIONS: dict[str, Any] = {
    "protocol": None,
    "seed": 0,
    "jobs": None,
    "device": "cpu",
    "plugins": (),
}


def as_estimator(name: str | type[Method], **settings: Any) -> "Estimator":
    """Wrap a method for `cross_val_score`, `GridSearchCV` or a `Pipeline`.

    Args:
        name: the method's, or its class.
        settings: its parameters and descriptor settings, and any of `protocol`, `seed`, `jobs`,
            `device` and `plugins`. `set_params` takes the same.

    Returns:
        A classifier whose X is a sequence of RGB arrays or of paths.
    """
    return Estimator(name, **settings)


class Estimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It runs in workers and shares the cache, as a run does. Nothing is stored in the database."""

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(self, method: str | type[Method], **settings: Any) -> None:
        self.method, self.settings = method, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"method": self.method, **self.settings}

    def set_params(self, **params: Any) -> Self:
        self.method = params.pop("method", self.method)
        self.settings = self.settings | params
        return self

    def fit(self, X: Iterable[Any], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        """`groups` has each image's specimen, which the method's inner folds then keep whole."""
        options = _OPTIONS | self.settings
        [name], registry = with_classes(self.method, as_registry(options["plugins"]))
        classes, numbers = np.unique(np.asarray(list(y)), return_inverse=True)
        labels = [f"class {number:06}" for number in numbers]
        benchmark = dataset_from_arrays(
            X, labels, groups, protocol=options["protocol"], registry=registry, jobs=options["jobs"]
        )
        plan = make_plan(
            name,
            benchmark,
            settings={
                key: _plain(own) for key, own in self.settings.items() if key not in _OPTIONS
            },
            seed=options["seed"],
            plugins=registry,
            resources=Resources(options["jobs"], device=options["device"]),
        )
        spec = plan.only_run("An estimator")
        with tempfile.TemporaryDirectory() as folder:
            fit_and_save(plan, spec, {}, Path(folder, "model"), Observer())
            self.model_ = Path(folder, "model").read_bytes()
        self.classes_, self.protocol_, self.params_ = classes, spec.protocol, spec.params
        self.scales_ = scales_of(benchmark.samples.contents)
        return self

    def decision_function(self, X: Iterable[Any]) -> Floats:
        """(images, classes); or with two classes, the second's score less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Iterable[Any]) -> Array:
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _scores(self, images: Iterable[Any]) -> Floats:
        check_is_fitted(self)
        options, paths = _OPTIONS | self.settings, image_paths(images)
        [name], registry = with_classes(self.method, as_registry(options["plugins"]))
        threads, root = core_count(options["jobs"]), locations.home() / "arrays"
        found, errors = fingerprints(paths, root, Cache(), scales=self.scales_, threads=threads)
        for error in errors.values():
            raise FileError(str(error))
        files = [
            ImageFile(str(p), found[p].digest, None, None, None, found[p].levels) for p in paths
        ]
        data = FoldData([], [], [], list(map(str, self.classes_)), files, "accuracy")
        recipe, resources = (
            make_recipe(registry, name, self.params_),
            Resources(options["jobs"], device=options["device"]),
        )
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model").write_bytes(self.model_)
            where = {"device": resources.device, "file": str(Path(folder, "model"))}
            answer = resources.answer(Task.of("predict", [recipe], data, registry, **where), None)
        return np.asarray(answer["scores"])


def _plain(value: Any) -> Any:
    """A grid of parameters often holds NumPy's numbers."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
