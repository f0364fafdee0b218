"""What a dataset adapter is, and what it provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

from harness.extraction import Extraction

if TYPE_CHECKING:
    from harness.data.folds import Fold
    from harness.data.samples import Samples

Role = Literal["train", "validation", "test"]
Metric = Literal["accuracy", "balanced_accuracy"]


@dataclass(frozen=True)
class Sample:
    """One image file.

    Attributes:
        specimen: the same text for all views of one individual, in any class. None if the image
            stands alone.
        fold: the publisher's cross-validation fold, in which it is a test image.
        roles: its role in each of the publisher's splits, where those are not such folds.
    """

    path: Path
    label: str
    specimen: str | None = None
    mask: Path | None = None
    fold: int | None = None
    roles: tuple[Role | None, ...] = ()

    def __post_init__(self) -> None:
        """Adapters may give paths as text, and names as numbers or paths."""
        kinds = {
            "path": Path,
            "label": str,
            "specimen": str,
            "mask": Path,
            "fold": int,
            "roles": tuple,
        }
        for name, kind in kinds.items():
            if (value := getattr(self, name)) is not None and not isinstance(value, kind):
                object.__setattr__(self, name, kind(value))


@dataclass(frozen=True)
class Listing:
    """What an adapter found. `layout` is told to the user, where several are accepted."""

    samples: Sequence[Sample]
    layout: str = ""
    synthetic: bool = False


@dataclass(frozen=True)
class Published:
    """A paper's figure, in percent, for a method under one protocol on the full dataset."""

    method: str
    score: float
    deviation: float | None
    source: str


@dataclass(frozen=True)
class Protocol:
    """How a dataset is evaluated.

    Attributes:
        folds: makes the folds; see `harness.data.folds`.
        extraction: the descriptors, or a function that fits them to the copy at hand.
        defaults: parameter values for any method that has a parameter of that name.
    """

    name: str
    description: str
    folds: Callable[["Samples"], Sequence["Fold"]]
    extraction: Extraction | Callable[["Samples"], Extraction] = field(default_factory=Extraction)
    metric: Metric = "accuracy"
    defaults: Mapping[str, Any] = field(default_factory=dict)
    published: Sequence[Published] = ()

    def __post_init__(self) -> None:
        if self.metric not in get_args(Metric):
            raise ValueError(f"metric must be {' or '.join(get_args(Metric))}, not {self.metric!r}")


@dataclass(frozen=True)
class Counts:
    """The size of the complete dataset."""

    images: int
    classes: int
    specimens: int | None = None


@dataclass(frozen=True)
class Download:
    """A publisher's file. `checksum` is `sha256:...` or `md5:...`, or None if none is known."""

    url: str
    filename: str
    checksum: str | None = None


class Dataset(ABC):
    """An adapter from a folder on disk to samples. The first protocol is the default."""

    name: ClassVar[str]
    protocols: ClassVar[Sequence[Protocol]]
    citation: ClassVar[str] = ""
    expected: ClassVar[Counts | None] = None
    downloads: ClassVar[Sequence[Download]] = ()
    source: ClassVar[str] = ""
    """A sentence on where to get it, for when there are no `downloads`."""
    takes_specimen_rule: ClassVar[bool] = False
    takes_manifest: ClassVar[bool] = False
    """Whether `root` may be a CSV file instead of a folder."""

    def __init__(self, specimen_rule: str | None = None) -> None:
        self.specimen_rule = specimen_rule

    @abstractmethod
    def list_samples(self, root: Path) -> Listing:
        """Find the samples, in any order. Raise `HarnessError` if `root` is not this dataset."""

    @classmethod
    def makes_own_images(cls) -> bool:
        return cls.generate is not Dataset.generate

    def generate(self) -> Path | None:
        """For a dataset that makes its own images: make them if need be, and give their folder."""
        return None
