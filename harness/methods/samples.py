"""A dataset's samples, in an order that depends on their content alone, and their folds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from harness.arrays import Bytes, Ints
from harness.digests import DIGEST_LENGTH, digest, routine_versions
from harness.errors import HarnessError

Role = Literal["train", "validation", "test"]
"""What a sample is used for in one split."""
Region = tuple[int, int, int, int]
Inputs = Mapping[str, float | str]
"""By the name of a column, a number or a name. One that is missing is NaN, or empty."""


class Outline(NamedTuple):
    """What a finder says of one animal in a dish. Lengths are in the photograph's pixels.

    Attributes:
        mask: the pixels of its region that it covers, as a small PNG file in base64.
        frame: the side of the square around it that a method sees.
        length, area: of its body, and of all of it.
        doubt: why a person should look at it, if there is a reason.
    """

    mask: str
    frame: int
    length: float = 0.0
    area: float = 0.0
    doubt: str = ""


@dataclass(frozen=True)
class Sample:
    """One picture of one animal.

    Attributes:
        path: its file.
        label: its class. It is empty for a picture that is to be identified.
        specimen: the same text for all views of one individual, in any class. None if the image
            stands alone.
        fold: the publisher's cross-validation fold, in which it is a test image.
        roles: its role in each of the publisher's splits, where those are not such folds.
        descriptors: a file of precomputed descriptors, or several by name. `path` may be one
            of them, for a dataset without images.
        columns: what else is known of it, such as its family or its site.
        region: the (x, y, width, height) of the part of the file that shows it, in the upright
            photograph's pixels. Its mask is that of the whole photograph. None is all of the file.
        lot: the lab's sample that its specimen came from, such as one visit to a site.
        pixels: for a picture that is in no file, its bytes. `path` is then only a name.
        fingerprints: what the harness found in each of its files. An adapter leaves this out.
        outline: for an animal that was found in a dish, what of its `region` is that animal.
        pixels_per_mm: the scale of its photograph, if that is known.
        inputs: its values in the columns that `--input-column` names. A method sees no others.
    """

    path: Path
    label: str = ""
    specimen: str | None = None
    mask: Path | None = None
    fold: int | None = None
    roles: tuple[Role | None, ...] = ()
    descriptors: Path | Mapping[str, Path] | None = field(default=None, hash=False)
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    region: Region | None = None
    lot: str = ""
    pixels: Bytes | None = field(default=None, compare=False, repr=False)
    fingerprints: Mapping[Path, "Fingerprint"] = field(
        default_factory=dict, compare=False, repr=False
    )
    outline: Outline | None = field(default=None, repr=False)
    pixels_per_mm: float | None = None
    inputs: Inputs = field(default_factory=dict, compare=False)

    @property
    def files(self) -> list[Path]:
        return [self.path, *filter(None, [self.mask]), *self.descriptor_files.values()]

    @property
    def digest(self) -> str:
        """Stands for its picture, as that is read."""
        whole = self.fingerprints[self.path].digest
        if self.outline:
            shown = digest(self.outline.mask, self.outline.frame, routine_versions("dishes"))
            return f"{whole} {self.region} {shown}"
        return f"{whole} {self.region}" if self.region else whole

    @property
    def file_digest(self) -> str:
        """Stands for its file's bytes, however they are read."""
        return self.fingerprints[self.path].digest[:DIGEST_LENGTH]

    @property
    def content(self) -> str:
        """Stands for what a person is shown of it, and so what a decision is about."""
        return shown_content(self.file_digest, self.region)

    @property
    def mask_digest(self) -> str | None:
        return self.fingerprints[self.mask].digest if self.mask else None

    @property
    def key(self) -> str:
        """Stands for its picture and its mask in a cache key."""
        return f"{self.digest} with {self.mask_digest}"

    @property
    def size(self) -> tuple[int, int]:
        """Its width and height, which are 0 if it has only descriptors."""
        if self.outline:
            return self.outline.frame, self.outline.frame
        whole = self.fingerprints[self.path]
        return self.region[2:] if self.region else (whole.width, whole.height)

    @property
    def levels(self) -> "Levels | None":
        """How it is scaled, if it has more than 8 bits."""
        return self.fingerprints[self.path].levels if self.fingerprints else None

    def with_fingerprints(self, known: Mapping[Path, "Fingerprint"]) -> Self:
        return replace(self, fingerprints={path: known[path] for path in self.files})

    @property
    def descriptor_files(self) -> dict[str, Path]:
        """By the detector name that reads each: `given`, or `given:NAME`."""
        if isinstance(self.descriptors, Mapping):
            return {f"given:{name}": Path(path) for name, path in self.descriptors.items()}
        return {"given": Path(self.descriptors)} if self.descriptors else {}

    def __post_init__(self) -> None:
        """Accept paths as text, and names as numbers or paths."""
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
        if self.region is not None:
            object.__setattr__(self, "region", tuple(map(round, map(float, self.region))))


def shown_content(file_digest: str, region: Sequence[int] | None) -> str:
    return digest(file_digest, region) if file_digest and region else file_digest


class Levels(NamedTuple):
    """The stored values that are read as black and as white."""

    black: float
    white: float


class Spread(NamedTuple):
    """The values of an image of more than 8 bits.

    Attributes:
        storage: "float", or the name of the integer type.
        low, middle, high: the lowest, the median and the highest, but for stray pixels.
    """

    storage: str
    low: float
    middle: float
    high: float


class Fingerprint(NamedTuple):
    """What is known of a file.

    Attributes:
        digest: the content's, followed by `levels` where those were decided for its `scale`.
        width, height: as displayed, or 0 for a file that is no image.
        decoded: whether all of the image has been read.
        orientation: its EXIF tag.
        doubts: the kind and the detail of each thing that is doubtful about its reading.
        spread, levels: for an image of more than 8 bits, its values and how they are scaled.
        scale: the name of the files that share those levels, unless its own tags state them.
    """

    digest: str
    width: int
    height: int
    decoded: bool = False
    orientation: int = 1
    doubts: tuple[tuple[str, str], ...] = ()
    spread: Spread | None = None
    levels: Levels | None = None
    scale: str = ""


@dataclass(frozen=True)
class Fold:
    """Positions in `Samples`, ascending."""

    train: Ints
    test: Ints
    validation: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def roles(self) -> dict[Role, Ints]:
        return {"train": self.train, "validation": self.validation, "test": self.test}


class Samples:
    """Checked samples, with each specimen's views together. No file's name affects the order.

    Attributes:
        items: the `Sample`s.
        classes: sorted class names. `labels` holds positions in it.
        specimens: each sample's specimen, numbered from 0 in ascending order.
        digests: what stands for each sample's picture.
        long_sides: in pixels.
    """

    def __init__(self, items: Sequence[Sample]) -> None:
        def content(sample: Sample) -> tuple[str, str, str]:
            facts = repr((sample.label, sample.fold, sample.roles))
            return sample.digest, sample.mask_digest or "", facts

        groups = [sorted(group, key=content) for group in _by_specimen(items)]
        groups.sort(key=lambda group: [content(sample) for sample in group])
        self.items = [sample for group in groups for sample in group]
        self.classes = tuple(sorted({sample.label for sample in items}))
        number = {name: label for label, name in enumerate(self.classes)}
        self.labels: Ints = np.array([number[s.label] for s in self.items], np.int32)
        sizes = [len(group) for group in groups]
        self.specimens: Ints = np.repeat(np.arange(len(groups), dtype=np.int32), sizes)
        self.n_specimens = len(groups)
        self.digests = [sample.digest for sample in self.items]
        self.long_sides = [max(sample.size) for sample in self.items]

    def __len__(self) -> int:
        return len(self.items)

    def at(self, rows: Iterable[int]) -> list[Sample]:
        return [self.items[row] for row in rows]

    @cached_property
    def groups(self) -> Ints:
        """A number for each sample, the same for all that no fold may part.

        Those are the views of a specimen, and the animals of one class in a dish.
        """
        first: dict[tuple[str, str], int] = {}
        dishes = [(s.file_digest, s.label) if s.outline else None for s in self.items]
        pairs = zip(dishes, self.specimens.tolist(), strict=True)
        return np.array([first.setdefault(dish, own) if dish else own for dish, own in pairs])

    def kept_apart(self, rows: Ints) -> Ints:
        """For folds within these samples, a number for each, the same for all that stay together.

        The animals of a class's only dish are parted, or none of them could ever be held out.
        """
        labels, groups = self.labels[rows], self.groups[rows]
        kept, numbers = np.unique([labels, groups], axis=1, return_inverse=True)
        is_only_one = np.bincount(kept[0])[labels] == 1
        return np.where(is_only_one, -1 - self.specimens[rows], numbers.ravel())

    @cached_property
    def contents(self) -> dict[Path, Fingerprint]:
        """The fingerprints of all their files."""
        return {path: own for sample in self.items for path, own in sample.fingerprints.items()}

    @cached_property
    def key(self) -> str:
        """Stands for their content, labels and specimens in a board's id."""
        given = [
            {name: s.fingerprints[path].digest for name, path in s.descriptor_files.items()}
            for s in self.items
        ]
        return digest(
            self.digests,
            [sample.mask_digest for sample in self.items],
            self.classes,
            self.labels.tolist(),
            self.specimens.tolist(),
            *[given] * any(given),
        )


def _by_specimen(items: Sequence[Sample]) -> list[list[Sample]]:
    groups: dict[str | int, list[Sample]] = defaultdict(list)
    seen: set[tuple[Path, Region | None]] = set()
    for position, sample in enumerate(items):
        if (sample.path, sample.region) in seen:
            raise HarnessError(f"The image {sample.path} is listed twice. Keep one of the two.")
        if not sample.label:
            raise HarnessError(f"The image {sample.path} has no class. Give its Sample a label.")
        if sample.pixels is not None:
            raise HarnessError(
                f"The image {sample.path} is in memory, and a dataset's must be files. "
                "harness.dataset_from_arrays writes them."
            )
        seen.add((sample.path, sample.region))
        group = groups[position if sample.specimen is None else sample.specimen]
        if group and group[0].label != sample.label:
            raise HarnessError(
                f"The specimen {sample.specimen} has two labels: {group[0].label} in "
                f"{group[0].path} and {sample.label} in {sample.path}. Correct the label, or "
                "give the two specimens different names."
            )
        group.append(sample)
    return list(groups.values())
