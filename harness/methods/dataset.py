"""What a dataset adapter is, and what it provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, get_args

from harness.errors import HarnessError, Problem
from harness.methods.extraction import Extraction
from harness.methods.samples import Fold, Sample, Samples

ProtocolMetric = Literal["accuracy", "balanced_accuracy"]


class PassedOver(NamedTuple):
    """Files that are rightly left out. `reason` follows their count: "3 without a label"."""

    reason: str
    files: Sequence[Path]


@dataclass(frozen=True)
class Listing:
    """What an adapter found. `layout` is told to the user, where several are accepted."""

    samples: Sequence[Sample]
    layout: str = ""
    synthetic: bool = False
    specimen_rule: str | None = None
    """The `--specimen` rule that fits the paths. A model applies it to new photographs."""
    doubts: Sequence[Problem] = ()
    passed_over: Sequence[PassedOver] = ()
    expected: "Counts | None" = None
    """The complete size of the part that was listed, if it is not `Dataset.expected`."""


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
    folds: Callable[[Samples], Sequence[Fold]]
    extraction: Extraction | Callable[[Samples], Extraction] = field(default_factory=Extraction)
    metric: ProtocolMetric = "accuracy"
    defaults: Mapping[str, Any] = field(default_factory=dict)
    published: Sequence[Published] = ()

    def __post_init__(self) -> None:
        if self.metric not in (known := get_args(ProtocolMetric)):
            raise ValueError(f"metric must be {' or '.join(known)}, not {self.metric!r}")

    def extraction_for(self, samples: Samples) -> Extraction:
        return self.extraction(samples) if callable(self.extraction) else self.extraction


@dataclass(frozen=True)
class Counts:
    """The size of the complete dataset."""

    images: int
    classes: int
    specimens: int | None = None


@dataclass(frozen=True)
class Download:
    """A file that `harness data fetch` downloads.

    Attributes:
        url: its address.
        filename: its name, here and on a mirror.
        checksum: `sha256:...` or `md5:...` of its bytes, or None if none is known.
        keep: globs for the only files to take from an archive, such as `Train/*.jpg`. Each matches
            the end of a path, and the folders above that end are dropped.
        content: `sha256:...` of the files that are taken, for an archive whose own bytes may
            change. It is the hash of what `sha256sum` prints for them, in the order of their paths.
    """

    url: str
    filename: str
    checksum: str | None = None
    keep: Sequence[str] = ()
    content: str | None = None


@dataclass(frozen=True)
class Reading:
    """What the user has said about how to read a folder or a table.

    Attributes:
        label_column: the manifest's column that holds the class.
        encoding: the text encoding of the tables.
        exclude: globs of files to leave out.
        masks: where each photograph's mask is.
        bit_depth: the bits in use in images of more than 8, where their tags do not say.
        label_level: the level of folders that names the class, counted from 1 at the top.
        finder: the stage that finds the animals in a dish, as NAME or NAME,KEY=VALUE.
        input_column: the manifest's columns that the methods are given beside the pictures.
        for_other_tables: which of `label_column` and `encoding` the command also needs for a table
            such as a taxonomy. Otherwise they are refused where no manifest uses them.
    """

    label_column: str | None = None
    encoding: str | None = None
    exclude: Sequence[str] = ()
    masks: str | None = None
    bit_depth: int | None = None
    label_level: int | None = None
    for_other_tables: Sequence[str] = ()
    finder: str | None = None
    input_column: Sequence[str] = ()

    def __post_init__(self) -> None:
        globs = [self.exclude] if isinstance(self.exclude, str | Path) else self.exclude or ()
        object.__setattr__(self, "exclude", tuple(map(str, globs)))
        names = [self.input_column] if isinstance(self.input_column, str) else self.input_column
        spelled = {" ".join(name.lower().split()) for name in names or ()}
        object.__setattr__(self, "input_column", tuple(sorted(spelled)))
        object.__setattr__(self, "masks", str(self.masks) if self.masks else None)
        if self.bit_depth is not None and self.bit_depth not in range(8, 33):
            raise HarnessError("--bit-depth must be a whole number from 8 to 32, such as 12.")
        if self.label_level is not None and self.label_level < 1:
            raise HarnessError("--label-level counts folders from 1 at the top. Give 1 or more.")

    @property
    def options(self) -> dict[str, Any]:
        """The options that were given, by their command-line names, with no absolute path."""

        def placeless(pattern: str) -> str:
            return f"PATH/{Path(pattern).name}" if Path(pattern).is_absolute() else pattern

        said = vars(self) | {
            "exclude": [placeless(glob) for glob in self.exclude],
            "masks": self.masks and placeless(self.masks),
            "finder": re.sub(r"(?<==)[^,]+", lambda value: placeless(value[0]), self.finder or ""),
            "input_column": list(self.input_column),
            "for_other_tables": None,
        }
        return {name.replace("_", "-"): value for name, value in said.items() if value}


class Dataset(ABC):
    """An adapter from a folder on disk to samples. The first protocol is the default."""

    name: ClassVar[str]
    protocols: ClassVar[Sequence[Protocol]]
    citation: ClassVar[str] = ""
    expected: ClassVar[Counts | None] = None
    downloads: ClassVar[Sequence[Download]] = ()
    source: ClassVar[str] = ""
    """A sentence on where it comes from, for a user who does not have it."""
    alternative: ClassVar[str] = ""
    """What that user can run in the meantime, if it is hard to get."""
    taxonomy: ClassVar[Mapping[str, Mapping[str, str]]] = {}
    """For each class, its name at each higher rank, from the lowest rank up."""
    takes_specimen_rule: ClassVar[bool] = False
    takes_manifest: ClassVar[bool] = False
    """Whether `root` may be a table instead of a folder."""
    takes_any_path: ClassVar[bool] = False
    """For the one adapter that reads the folder or the manifest that `--dataset` names."""
    takes_folder_options: ClassVar[bool] = False
    """Whether `list_samples` follows `reading`, and accounts for each file that it leaves out.

    If not, the harness applies `exclude` and `masks` to its samples, and counts the other images.
    """
    missing_ok = False
    """Set when files that do not exist are to be listed, and so reported together."""
    protocol_name: str | None = None
    """The protocol that was asked for, for an adapter whose protocols use different images."""
    reading = Reading()
    """Set before `list_samples` is called."""

    def __init__(self, specimen_rule: str | None = None) -> None:
        self.specimen_rule = specimen_rule

    @abstractmethod
    def list_samples(self, root: Path) -> Listing:
        """Find the samples. Raise `HarnessError` if the folder does not hold this dataset.

        Args:
            root: the dataset's folder.

        Returns:
            The samples, in any order.
        """

    def suited_protocol(self, samples: Samples) -> tuple[str, str] | None:
        """Choose the default protocol, for a dataset whose default depends on its images.

        Args:
            samples: all the readable samples.

        Returns:
            The protocol's name and a sentence on why it suits them, or None for the first protocol.
        """
        return None

    @classmethod
    def makes_own_images(cls) -> bool:
        return cls.generate is not Dataset.generate

    def generate(self) -> Path | None:
        """For a dataset that makes its own images: make them if need be, and give their folder."""
        return None
