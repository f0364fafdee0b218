from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from harness import Auto, Batch, Images, Method, Stage, TrainingImages, hookimpl
from harness.arrays import Bools, Bytes, Floats, Ints
from harness.digests import routine_versions
from harness.networks.frozen import read_layers
from harness.networks.loading import frozen_backbone
from harness.networks.weights import backbone_identity, refuse_other_weights, weights_of
from harness.vision.prepared import Prepared
from harness_methods._layers import cells, cover, resized_for
from harness_methods._network_parameters import BackboneName, layer_number, needs
from harness_methods._vectors import ImageVectors
from harness_methods.classifiers import ridge

_MARGIN = 0.04
_AUTO_LAYERS = 4
_SIZE_VALUES = 3


class Probe(ImageVectors):
    """Layers of a frozen, pretrained network, pooled over the mask, into a linear classifier."""

    name = "probe"
    routines = ("images", "backbones", "tuning")
    requires: ClassVar[Mapping[str, str]] = needs("torch", "transformers")
    slots: ClassVar[Mapping[str, Stage]] = {"classifier": ridge}
    pretrained = True

    backbone: BackboneName = "facebook/dinov2-small"
    side: Annotated[int, Field(ge=28, le=2048), "The long side that the network sees."] = 196
    layers: Annotated[
        Annotated[tuple[int, ...], Field(min_length=1)] | Auto,
        "The layers that are pooled, from 1. auto takes four, evenly up to the last.",
    ] = "auto"

    def identity(self) -> dict[str, Any]:
        return self.params | {"backbone": backbone_identity(self.backbone)}

    def learn(self, train: TrainingImages) -> None:
        self.weights_, pooled = weights_of(self.backbone)[1], self.fixed_features(train)
        self.mean_, deviation = pooled.mean(axis=0), pooled.std(axis=0)
        self.deviation_ = np.maximum(deviation, 1e-3 * deviation.mean() + 1e-9)

    def features(self, images: Images) -> Floats:
        refuse_other_weights(self.backbone, self.weights_)
        return np.asarray((self.fixed_features(images) - self.mean_) / self.deviation_)

    def fixed_features(self, images: Images) -> Floats:
        device, weights = images.workspace.device, weights_of(self.backbone)[1]
        key = [self.name, self.version, routine_versions("backbones"), weights, self.side]
        channels = images.workspace.cached(
            "embeddings", key, lambda: frozen_backbone(self.backbone, device).channels, shared=True
        )
        pool, columns = partial(self._pool, device=device), self._columns(channels)
        return images.each_in_batches("embeddings", key, pool, columns=columns, shared=True)

    def _columns(self, channels: list[int]) -> Ints:
        """Where the chosen layers are in a cached row, which holds all so that any can be tried."""
        depth, ends = len(channels), np.cumsum([0, *channels]) * 2
        spread = np.ceil(np.arange(1, _AUTO_LAYERS + 1) * depth / _AUTO_LAYERS).astype(int)
        layers = spread.tolist() if self.layers == "auto" else self.layers
        numbers = sorted({layer_number(layer, depth) for layer in layers})
        rest = ends[-1] + np.arange(channels[-1] + _SIZE_VALUES)
        return np.concatenate([*(np.arange(ends[n], ends[n + 1]) for n in numbers), rest])

    def _pool(self, batch: Batch, device: str) -> Floats:
        """Each layer's mean and deviation over the mask, the whole, and the specimen's size."""
        crops = [_cropped(*each) for each in zip(batch.pixels, batch.masks, strict=True)]
        shown = [resized_for(self.backbone, crop.pixels, self.side, device) for crop in crops]
        rows = []
        for crop, (maps, whole) in zip(
            crops, read_layers(self.backbone, shown, device), strict=True
        ):
            moments = [_moments(cells(each), cover(crop.mask, each)) for each in maps]
            rows.append(np.concatenate([*moments, whole, _size(crop)]))
        return np.stack(rows)


def _cropped(pixels: Bytes, mask: Bools | None) -> Prepared:
    if mask is None:
        return Prepared(pixels)
    corner, size = Prepared(pixels, mask).box()
    margin = _MARGIN * size.max()
    (left, top), (right, bottom) = np.rint([corner - margin, corner + size + margin]).clip(0)
    window = slice(int(top), int(bottom)), slice(int(left), int(right))
    return Prepared(pixels[window], np.ascontiguousarray(mask[window]))


def _moments(values: Floats, weights: Floats) -> Floats:
    mean = weights @ values
    return np.concatenate([mean, np.sqrt(weights @ (values - mean) ** 2)])


def _size(crop: Prepared) -> Floats:
    """Resizing hides it from the network. A whole image's size is not that of its subject."""
    if crop.mask is None:
        return np.zeros(_SIZE_VALUES, np.float32)
    return np.log1p([*crop.box()[1], crop.mask.sum()], dtype=np.float32)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Probe]
