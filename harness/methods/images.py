"""The views through which a method sees images. Neither holds a path."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, Bools, Bytes, Ints
from harness.digests import digest
from harness.errors import MethodError
from harness.methods.extraction import Detector, Extraction
from harness.methods.sources import Change, Source, in_memory, mapped, thinned
from harness.methods.workspace import Workspace
from harness.parallel import spans
from harness.vision.descriptors import Descriptors

AnyImages = TypeVar("AnyImages", bound="Images")


class Batch(NamedTuple):
    """Some images in memory. `rows` has their numbers, and so picks their labels."""

    rows: Ints
    pixels: list[Bytes]
    masks: list[Bools | None]


class Images:
    """Images to score: no labels, specimens or paths, in an order that tells nothing."""

    _keeps_shards = True
    _groups: Ints | None = None
    _shows_inputs = True

    def __init__(self, source: Source, numbers: Ints, workspace: Workspace) -> None:
        self._source = source
        self._numbers = numbers
        self.workspace = workspace

    @cached_property
    def key(self) -> str:
        """Stands for these images and their descriptors in a cache key."""
        return self._key()

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def groups(self) -> Ints:
        """For each image, a number from 0 that it shares with the other views of its animal.

        Each test image is a group of its own, unless the method `joins_views`.
        """
        if self._groups is None:
            return np.arange(len(self))
        return np.unique(self._groups, return_inverse=True)[1]

    def grouped(self, groups: ArrayLike) -> Self:
        """Say which of the images show one animal. A subset keeps its images' groups.

        Args:
            groups: a value for each image, the same for all the views of an animal.

        Returns:
            A view of the same images. Its groups are numbered in the order of their first images,
            so the numbers tell nothing else.
        """
        if np.shape(groups) != (len(self),):
            raise ValueError(f"groups needs one value for each of the {len(self)} images")
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        view = self._reading(self._source)
        view._groups = first[group]
        return view

    @property
    def inputs(self) -> dict[str, Array]:
        """For a method that `reads_inputs`, each column that the user named with `--input-column`.

        A column has a value for each image. Numbers are floats, with NaN where one is missing.
        Names are in lower case and without spaces, and empty where one is missing.
        """
        shown = self._source.inputs if self._shows_inputs else {}
        return {name: values[self._numbers] for name, values in shown.items()}

    def without_inputs(self) -> Self:
        """The same images, with nothing but their pictures."""
        if not (self._shows_inputs and self._source.inputs):
            return self
        view = self._reading(self._source)
        view._shows_inputs = False
        return view

    def ungrouped(self) -> Self:
        """The same images, each a group of its own. Training images keep their specimens."""
        if self._groups is None or isinstance(self, TrainingImages):
            return self
        view = self._reading(self._source)
        view._groups = None
        return view

    def pixels(self, i: int) -> Bytes:
        """Read an image, resized and posed as the protocol says.

        Args:
            i: the image's number, from 0.

        Returns:
            RGB bytes, (height, width, 3).
        """
        return self._source.prepared(int(self._numbers[i])).pixels

    def mask(self, i: int) -> Bools | None:
        """Read where the specimen is in `pixels(i)`.

        Args:
            i: the image's number, from 0.

        Returns:
            (height, width), or None if the protocol uses whole images.
        """
        return self._source.prepared(int(self._numbers[i])).mask

    def frame(self, i: int) -> tuple[Bytes, Bools | None]:
        """Read the whole photograph, at the protocol's size but neither cut out nor turned.

        Args:
            i: the image's number, from 0.

        Returns:
            Its pixels, and its mask if the protocol uses one and a specimen stands out.
        """
        whole = self._source.frame(int(self._numbers[i]))
        return whole.pixels, whole.mask

    def descriptors(self, i: int) -> Descriptors:
        """Read an image's local descriptors, through the cache.

        Args:
            i: the image's number, from 0.

        Returns:
            Their values and places. A blank image may have none.
        """
        return self._source.descriptors(int(self._numbers[i]))

    def descriptor_counts(self) -> Ints:
        """How many descriptors each image has."""
        return self._source.descriptor_counts()[self._numbers]

    def subset(self, rows: ArrayLike | slice) -> Self:
        """Pick some of the images.

        Args:
            rows: numbers, a mask or a slice, as for an array.

        Returns:
            A view of those images.
        """
        view, picked = self._reading(self._source), self._picked(rows)
        view._numbers = self._numbers[picked]
        view._groups = None if self._groups is None else self._groups[picked]
        return view

    def batches(self, size: int, rows: ArrayLike | slice = slice(None)) -> Iterator[Batch]:
        """Read the images a few at a time, ahead of their use and on the task's threads.

        Args:
            size: the most images in a batch.
            rows: picks the images and their order, as for a shuffled epoch.

        Returns:
            The pixels, masks and numbers of each batch in turn.
        """
        if size < 1:
            raise ValueError("a batch needs at least one image")
        picked = self._picked(rows)

        return self.workspace.stream(lambda s: self._batch(picked[s]), spans(len(picked), size))

    def within(self, workspace: Workspace) -> Self:
        """The same images with another workspace."""
        view = copy.copy(self)
        view.workspace = workspace
        return view

    def in_passing(self) -> Self:
        """The same images, for which `encode` stores nothing: for rows too large to keep."""
        view = copy.copy(self)
        view._keeps_shards = False
        return view

    def described_by(self, extraction: Extraction, detectors: Sequence[Detector]) -> Self:
        """The same images, prepared and described under other settings."""
        if self._source.described_by is None:
            raise ValueError("these images come from no files, so they cannot be described again")
        return self._reading(self._source.described_by(extraction, detectors))

    def channels(self) -> list[Self]:
        """The same images once for each kind of descriptor on each detector.

        `descriptors` gives them all together, with the kinds side by side.
        """
        return [self._reading(source) for source in self._source.channels] or [self]

    def thinned(self, factor: int) -> Self:
        """Keep fewer descriptors, spread evenly over each image.

        Args:
            factor: one descriptor in this many is kept.

        Returns:
            A view of the same images.
        """
        return self if factor == 1 else self._reading(thinned(self._source, factor))

    def in_memory(self) -> Self:
        """The same images, with up to 128 MB of their descriptors held once they have been read.

        This is for a small sample that a method passes over many times.
        """
        return self._reading(in_memory(self._source))

    def mapped(self, changes: Sequence[Change]) -> Self:
        """The same images with each channel's descriptors changed by a (key, function) pair."""
        return self._reading(mapped(self._source, changes))

    def sample_descriptors(self, count: int, *, seed: int) -> Descriptors:
        """Draw descriptors evenly from all the images.

        Args:
            count: how many to draw. If there are no more, all are taken.
            seed: for the draw.

        Returns:
            The drawn descriptors, together.
        """
        return Descriptors.join(self.sample_by_image(count, seed=seed))

    def sample_by_image(self, count: int, *, seed: int) -> list[Descriptors]:
        """The same sample, in a part for each image."""
        ends = np.cumsum(self.descriptor_counts())
        total = int(ends[-1])
        chosen = np.sort(np.random.default_rng(seed).choice(total, min(count, total), False))
        per_image = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
        starts = np.concatenate([[0], ends[:-1]])

        def draw(shard: range) -> list[Descriptors]:
            return [self.descriptors(i)[per_image[i] - starts[i]] for i in shard]

        return [part for parts in self.workspace.stream(draw, self.shards()) for part in parts]

    def each(
        self, stage: str, key: object, compute: Callable[[int], Array], *, shared: bool = False
    ) -> Array:
        """Compute a row for each image, in parallel, and cache it by image.

        This is for what no training image affects, so that every fold can reuse it.

        Args:
            stage, key, shared: as for `Workspace.cached`. The image is added to the key.
            compute: is given an image's number.

        Returns:
            The rows, stacked.
        """
        entries = self.workspace.entries(stage)

        def cached(i: int) -> Array:
            return entries.get(self._image_key(i, key, shared), lambda: compute(i))

        with entries.measuring_loop(self._loop_key(stage, key, shared)):
            rows = self.workspace.map(stage, cached, range(len(self)))
        return np.stack(rows)

    def each_in_batches(
        self,
        stage: str,
        key: object,
        compute: Callable[[Batch], Array],
        *,
        size: int = 32,
        columns: Ints | slice = slice(None),
        shared: bool = False,
    ) -> Array:
        """Do as `each` does, with a function that takes several images at once.

        Args:
            stage, key, shared: as for `each`.
            compute: makes a row for each image of a batch.
            size: the most images in a batch.
            columns: the part of each row to return. Whole rows are cached.

        Returns:
            Those columns of the rows, stacked.
        """
        workspace, entries = self.workspace, self.workspace.entries(stage)
        keys = [self._image_key(i, key, shared) for i in range(len(self))]
        missing = np.flatnonzero([each not in entries for each in keys])

        def fill(span: slice) -> None:
            rows = missing[span]
            entries.fill([keys[i] for i in rows], lambda: compute(self._batch(rows)))

        def read(i: int) -> Array:
            def again() -> Array:  # the entry may be damaged
                return np.asarray(compute(self._batch(np.array([i])))[0])

            return np.asarray(entries.get(keys[i], again)[columns])

        with entries.measuring_loop(self._loop_key(stage, key, shared)):
            workspace.map(stage, fill, spans(len(missing), size))
        return np.stack(workspace.map(stage, read, range(len(self))))

    def shards(self, size: int = 1 << 18) -> list[range]:
        """Runs of images with about `size` descriptors each: the unit of work and of resuming."""
        counts = self.descriptor_counts()
        size = max(1, min(size, int(counts.sum()) // 8))  # a small set still fills the cores
        cuts = (np.flatnonzero(np.diff((np.cumsum(counts) - counts) // size)) + 1).tolist()
        return [range(a, b) for a, b in zip([0, *cuts], [*cuts, len(self)], strict=True)]

    def encode(
        self,
        stage: str,
        key: object,
        encode_shard: Callable[[range], Array],
        *,
        shared: bool = False,
        prepare: Callable[[], object] | None = None,
    ) -> Array:
        """Compute the images' rows a shard at a time, in parallel, and cache each shard.

        Args:
            stage, key, shared: as for `Workspace.cached`. The images are added to the key.
            encode_shard: is given a range of image numbers, and makes their rows.
            prepare: runs first, on the calling thread, and only if some shard is not cached.

        Returns:
            The rows, stacked.
        """
        if not self._keeps_shards:
            if prepare:
                prepare()
            return encode_shard(range(len(self)))
        workspace, shards = self.workspace, self.shards()

        def shard_key(shard: range) -> object:
            return [key, self.key, shard.start, shard.stop]

        def cached_shard(shard: range) -> Array:
            return workspace.cached(
                stage, shard_key(shard), lambda: encode_shard(shard), shared=shared
            )

        if prepare and not all(workspace.has(stage, shard_key(s), shared=shared) for s in shards):
            prepare()
        return np.concatenate(workspace.map(stage, cached_shard, shards))

    def _batch(self, rows: Ints) -> Batch:
        images = [self._source.prepared(int(number)) for number in self._numbers[rows]]
        return Batch(rows, [each.pixels for each in images], [each.mask for each in images])

    def _loop_key(self, stage: str, key: object, shared: bool) -> str:
        return digest(stage, key if shared else self.workspace.own_key(key))

    def _image_key(self, i: int, key: object, shared: bool) -> str:
        number = int(self._numbers[i])
        own = [key, self._source.key(number)]
        if self._shows_inputs and not shared:
            own += [repr(values[number]) for values in self._source.inputs.values()]
        return digest(own if shared else self.workspace.own_key(own))

    def _key(self) -> str:
        keys = [self._source.key(int(number)) for number in self._numbers]
        inputs = [[name, repr(values.tolist())] for name, values in self.inputs.items()]
        return digest(keys, None if self._groups is None else self.groups.tolist(), *inputs)

    def _picked(self, rows: ArrayLike | slice) -> Ints:
        if isinstance(rows, slice):
            return np.arange(len(self))[rows]
        return np.arange(len(self))[np.atleast_1d(rows)] if np.size(rows) else np.arange(0)

    def _reading(self, source: Source) -> Self:
        view = copy.copy(self)
        view._source = source
        vars(view).pop("key", None)
        return view


class TrainingImages(Images):
    """A training fold. Each specimen's images are next to each other.

    Attributes:
        classes: the class names. A label is a position in this list.
        labels: (images,).
        specimens: (images,), numbered from 0 in ascending order.
        seed: for everything random in the method.
        metric: what the protocol ranks by, and so what settings are chosen by.
    """

    def __init__(
        self,
        source: Source,
        numbers: Ints,
        workspace: Workspace,
        *,
        classes: Sequence[str],
        labels: Ints,
        specimens: Ints,
        seed: int,
        metric: str = "accuracy",
        lineages: Mapping[str, Mapping[str, str]] | None = None,
        parts: Sequence[int] | None = None,
    ) -> None:
        super().__init__(source, numbers, workspace)
        _check_order(specimens)
        self.classes, self.labels, self.specimens = tuple(classes), labels, specimens
        self.seed, self.metric = seed, metric
        self._groups, self._lineages, self._parts = specimens, lineages, parts

    @property
    def parts(self) -> list[Ints]:
        """The images' numbers, in sets of whole specimens that other folds also use together.

        Under cross-validation each is another fold's test set, so what is cached for one can serve
        several folds. Otherwise, and in a subset, there is one.
        """
        if self._parts is None:
            return [np.arange(len(self))]
        by_specimen = np.array(self._parts)[np.searchsorted(self.specimens, self.specimens)]
        return [np.flatnonzero(by_specimen == part) for part in np.unique(by_specimen)]

    @property
    def lineages(self) -> list[Mapping[str, str]]:
        """For a method that `reads_taxonomy`, each class's name at each rank that is known."""
        if self._lineages is None:
            raise MethodError("To read train.lineages, give the method reads_taxonomy = True.")
        return [self._lineages[name] for name in self.classes]

    def subset(self, rows: ArrayLike | slice) -> Self:
        """Make a smaller training fold.

        Args:
            rows: numbers, a mask or a slice, which must keep the order of the specimens.

        Returns:
            A view whose classes and specimens are numbered again, so `classes` has only those that
            are left.
        """
        picked = self._picked(rows)
        _check_order(self.specimens[picked])
        view = super().subset(picked)
        kept, labels = np.unique(self.labels[picked], return_inverse=True)
        specimens = np.unique(self.specimens[picked], return_inverse=True)[1]
        view._parts = None
        view.classes = tuple(self.classes[label] for label in kept)
        view.labels, view.specimens = labels.astype(np.int32), specimens.astype(np.int32)
        return view

    def held_out(self, rows: ArrayLike | slice) -> tuple[Images, Ints]:
        """Make some training images look like test images, with no labels and in no telling order.

        Args:
            rows: numbers, a mask or a slice.

        Returns:
            The view, and the images' numbers in its order.
        """
        picked = self._picked(rows)
        order = picked[np.argsort([self._source.key(int(n)) for n in self._numbers[picked]])]
        images = Images(self._source, self._numbers[order], self.workspace)
        return images if self._shows_inputs else images.without_inputs(), order

    def _key(self) -> str:
        return digest(super()._key(), self.labels.tolist(), self.specimens.tolist(), self._parts)


def _check_order(specimens: Ints) -> None:
    if np.any(np.diff(specimens) < 0):
        raise ValueError("training images must be in the order of their specimens")
