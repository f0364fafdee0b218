"""Methods that pool the layers of a frozen backbone over the specimen."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from harness import (
    Auto,
    Batch,
    Footprint,
    Images,
    MethodError,
    Stage,
    TrainingImages,
    Workload,
    Workspace,
    vision,
)
from harness.arrays import Bools, Bytes, Floats, Ints
from harness.networks import read_layers
from harness.stats import mean_over_views
from harness_methods._embeddings import (
    Embeddings,
    cells_of,
    cover_of,
    layer_number,
    needs,
    resized_for,
)
from harness_methods._ridges import KernelRidge, kernel_ridge

if TYPE_CHECKING:
    from harness.networks import Backbone

_MARGIN = 0.04
_MIRRORED_SCALE = 0.7
_SIZE_VALUES = 3
_DIFFERENCE_WEIGHT = 0.5
_ON_THE_MASK = 0.1
_LEAST_CHANNELS = 384  # the default backbone's; loading one only to ask would be slow

_View = tuple["vision.Prepared", float]  # a crop, and the long side that the network sees it at


class Probe(Embeddings):
    """Probe: the layers of a frozen network, pooled over the mask, into a ridge regression."""

    name = "probe"
    version = 2
    routines = ("images", "backbones", "tuning")
    requires: ClassVar[Mapping[str, str]] = needs("torch", "transformers")
    slots: ClassVar[Mapping[str, Stage]] = {"classifier": kernel_ridge}

    side: Annotated[
        int, Field(ge=28, le=2048), "Smaller specimens are enlarged to this length."
    ] = 196
    headroom: Annotated[
        float, Field(ge=1, le=8), "Specimens of up to this many times side keep their own scale."
    ] = 2.0
    mirror: Annotated[bool, "Average with a smaller mirror image."] = True
    layers: Annotated[
        Annotated[tuple[int, ...], Field(min_length=1)] | Auto,
        "The layers that are pooled, from 1. auto takes up to twelve, evenly up to the last.",
    ] = "auto"

    auto_layers_: int = 12

    def footprint(self, workload: Workload) -> Footprint:
        layers = self.auto_layers_ if self.layers == "auto" else len(self.layers)
        images, length = workload.train_images, 2 * layers * _LEAST_CHANNELS
        memory = 8 * images * length + 12 * min(images, length) ** 2  # two copies, and a system
        return Footprint(memory, 0, "Set classifier=ridge, and fewer layers, such as [3,6,9,12]")

    def learn(self, train: TrainingImages) -> None:
        super().learn(train)
        if self.headroom != Probe.headroom and self._frozen(train.workspace.device).is_fixed:
            raise MethodError("This backbone takes one size only. Leave headroom out.")
        self.auto_layers_ = Probe.auto_layers_
        pooled = self.fixed_features(train)
        self.mean_, deviation = pooled.mean(axis=0), pooled.std(axis=0)
        self.deviation_ = np.maximum(deviation, 1e-3 * deviation.mean() + 1e-9)

    def restore(self, fitted: dict[str, Any]) -> None:
        if "auto_layers_" not in fitted:  # as version 1 saw its pictures
            vars(self).update(headroom=1.0, mirror=False, auto_layers_=4)
        super().restore(fitted)

    def features(self, images: Images) -> Floats:
        pooled = self.fixed_features(images)
        pooled -= self.mean_
        pooled /= self.deviation_
        return pooled

    def fixed_features(self, images: Images) -> Floats:
        device = images.workspace.device
        key = [Probe.name, Probe.version, *self._key(), self.headroom, self.mirror]
        channels = images.workspace.cached(
            "embeddings", key, lambda: self._frozen(device).channels, shared=True
        )
        pool, columns = partial(self._pool, workspace=images.workspace), self._columns(channels)
        size = 8 if device == "cpu" else 32  # all of a batch's layers are held at once
        return images.each_in_batches(
            "embeddings", key, pool, size=size, columns=columns, shared=True
        )

    def local_scores(self, images: Images, i: int) -> tuple[Floats, Floats] | None:
        """Each cell's part in the layers' means and deviations, times the scores' slopes.

        The class token has no place, and the mirror image is left out.
        """
        if isinstance(self.classifier_, KernelRidge):
            slopes = self.classifier_.slopes(self.features(images.subset([i]))[0])
        elif isinstance(self.classifier_, vision.LinearSvm):
            slopes = self.classifier_.weights
        else:
            return None
        device = images.workspace.device
        backbone = self._frozen(device)
        crop, side = self._cropped(images.pixels(i), images.mask(i), backbone.stride)
        [(maps, _)] = read_layers(backbone, [resized_for(backbone, crop.pixels, side)], device)
        places, scores, start = [], [], 0
        for layer in (maps[number] for number in self._numbers(len(maps))):
            values, cover = cells_of(layer), cover_of(crop.mask, layer)
            mean, spread = np.split(_moments(values, cover), 2)
            parts = np.hstack([values, (values - mean) ** 2 / np.maximum(spread, 1e-9)])
            own = slice(start, start := start + parts.shape[1])
            standard = (parts - self.mean_[own]) / self.deviation_[own]
            is_on = cover > _ON_THE_MASK * cover.max()
            scores.append((cover[:, None] * standard @ slopes[:, own].T)[is_on])
            cells = np.indices(layer.shape[:2])[::-1].reshape(2, -1).T
            centres = (cells[is_on] + 0.5) / layer.shape[1::-1]
            places.append(crop.relative(centres * crop.pixels.shape[1::-1] - 0.5))
        return np.concatenate(places), np.concatenate(scores)

    def _numbers(self, depth: int) -> list[int]:
        spread = np.ceil(np.arange(1, self.auto_layers_ + 1) * depth / self.auto_layers_)
        layers = spread.astype(int).tolist() if self.layers == "auto" else self.layers
        return sorted({layer_number(layer, depth) for layer in layers})

    def _columns(self, channels: list[int]) -> Ints:
        """Where the chosen layers are in a cached row, which holds all so that any can be tried."""
        numbers, ends = self._numbers(len(channels)), np.cumsum([0, *channels]) * 2
        rest = ends[-1] + np.arange(channels[-1] + _SIZE_VALUES)
        return np.concatenate([*(np.arange(ends[n], ends[n + 1]) for n in numbers), rest])

    def _pool(self, batch: Batch, workspace: Workspace) -> Floats:
        """Each layer's mean and deviation over the mask, the whole, and the specimen's size."""
        backbone = self._frozen(workspace.device)
        pairs = zip(batch.pixels, batch.masks, strict=True)
        views = [self._cropped(pixels, mask, backbone.stride) for pixels, mask in pairs]
        passes = [views]
        if self.mirror:
            passes.append([(_mirrored(crop), _MIRRORED_SCALE * side) for crop, side in views])
        pool = partial(_pooled, backbone, device=workspace.device)
        pooled = np.mean(list(workspace.stream(pool, passes)), axis=0)
        return np.hstack([pooled, [_size(crop) for crop, _ in views]])

    def _cropped(self, pixels: Bytes, mask: Bools | None, stride: int) -> _View:
        longest = self.headroom * self.side
        if mask is not None:
            corner, size = vision.Prepared(pixels, mask).box()
            margin = np.full(2, _MARGIN * size.max())
            if self.side < size.max() + 2 * margin[0] <= longest:
                # In whole cells it needs no resampling, which would blur the finest detail.
                margin = (np.ceil((size + 2 * margin) / stride) * stride - size) / 2
                corner = corner + margin % 1
            ends = np.rint([corner - margin, corner + size + margin]).clip(0).astype(int)
            window = slice(*ends[:, 1]), slice(*ends[:, 0])
            pixels, mask = pixels[window], np.ascontiguousarray(mask[window])
        return vision.Prepared(pixels, mask), min(max(self.side, *pixels.shape[:2]), longest)


class MultiView(Probe):
    """Multi-view probe: what an animal's views share and how they differ, into one classifier."""

    name = "multi-view"
    joins_views = True

    def features(self, images: Images) -> Floats:
        """Each view has its animal's vector, so their order and number do not matter."""
        own, groups = super().features(images), images.groups
        shared = mean_over_views(own, groups)[groups]
        differing = np.sqrt(mean_over_views(np.square(own - shared), groups))[groups]
        return np.hstack([shared, _DIFFERENCE_WEIGHT * differing], dtype=np.float32)

    def local_scores(self, images: Images, i: int) -> None:
        """No part of one view has a score of its own."""


def _mirrored(crop: "vision.Prepared") -> "vision.Prepared":
    """An aligned specimen keeps its heavy end on the left, and a whole photograph stays upright."""
    if crop.mask is None:
        return vision.Prepared(crop.pixels[:, ::-1])
    return vision.Prepared(crop.pixels[::-1], crop.mask[::-1])


def _pooled(backbone: "Backbone", views: list[_View], device: str) -> Floats:
    shown, rows = [resized_for(backbone, crop.pixels, side) for crop, side in views], []
    for (crop, _), (maps, whole) in zip(views, read_layers(backbone, shown, device), strict=True):
        moments = [_moments(cells_of(each), cover_of(crop.mask, each)) for each in maps]
        rows.append(np.concatenate([*moments, whole]))
    return np.stack(rows)


def _moments(values: Floats, weights: Floats) -> Floats:
    mean = weights @ values
    return np.concatenate([mean, np.sqrt(weights @ (values - mean) ** 2)])


def _size(crop: "vision.Prepared") -> Floats:
    """Resizing hides it from the network. A whole image's size is not that of its subject."""
    if crop.mask is None:
        return np.zeros(_SIZE_VALUES, np.float32)
    return np.log1p([*crop.box()[1], crop.mask.sum()], dtype=np.float32)
