"""What a method is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from harness.arrays import Floats
from harness.parameters import Parameterised

if TYPE_CHECKING:
    from harness.images import Images, TrainingImages


class Method(Parameterised, ABC):
    """An image classifier.

    Parameters are annotated class attributes with defaults. Whatever `fit` learns goes into
    attributes that end in `_`, which the harness can then save.
    """

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    version: ClassVar[int] = 1
    """Raised when a built-in's results change. A plugin's source is hashed as well."""
    stages: ClassVar[tuple[str, ...]] = (
        "images",
        "descriptors",
        "kmeans",
        "neighbours",
        "coding",
        "lasso",
        "trees",
        "svm",
        "tuning",
    )
    """The shared stages that its results depend on. A new version of one outdates its runs."""
    requires: ClassVar[Mapping[str, str]] = {}
    """Optional modules that it imports, each with what `pip install` takes to provide it."""

    @abstractmethod
    def fit(self, train: "TrainingImages") -> None:
        """Learn from the training fold."""

    @abstractmethod
    def scores(self, images: "Images") -> Floats:
        """(images, classes), finite, higher for likelier. Column c is for label c of `fit`."""

    def fitted_state(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and not name.startswith("_")
        }
