"""Any method as a scikit-learn classifier."""

import io
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from harness.arrays import Array, Floats
from harness.data.contents import check_samples
from harness.data.imaging.scales import scales_of
from harness.data.in_memory import as_samples, dataset_from_arrays
from harness.methods.live import with_classes
from harness.methods.method import Method
from harness.methods.registry import as_registry
from harness.models.fitted import FittedMethod
from harness.models.training import fitted_on_all
from harness.runs.evaluation import Observer
from harness.runs.plan import make_plan
from harness.runs.resources import Resources, refuse_idle_device
from harness.state.cache import MemoryCache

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
    """It is fitted in a worker and shares the cache, as a run does, but stores no result.

    It predicts in this process, as a `Model` does.
    """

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
        groups = range(len(labels)) if groups is None else groups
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
        refuse_idle_device(options["device"], plan.recipes.values(), registry)
        with fitted_on_all(plan, spec, Observer()) as state:
            self.model_ = state.read()
        self.__dict__.pop("_fitted", None)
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

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds `model_`, and not what was built from it."""
        return {name: own for name, own in super().__getstate__().items() if name != "_fitted"}

    @cached_property
    def _fitted(self) -> FittedMethod:
        plugins = as_registry((_OPTIONS | self.settings)["plugins"])
        _, registry = with_classes(self.method, plugins)
        return FittedMethod(io.BytesIO(self.model_), "the estimator", registry)

    def _scores(self, images: Iterable[Any]) -> Floats:
        check_is_fitted(self)
        options = _OPTIONS | self.settings
        workspace = Resources(options["jobs"], device=options["device"]).workspace(MemoryCache())
        checked = check_samples(as_samples(list(images)), Path(), workspace, scales=self.scales_)
        checked.refuse_unreadable()
        return self._fitted.score(checked.samples, len(self.classes_), workspace).scores


def _plain(value: Any) -> Any:
    """A grid of parameters often holds NumPy's numbers."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
