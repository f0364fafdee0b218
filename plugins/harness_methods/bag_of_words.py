"""Bag-of-words methods: one pipeline of dictionary, coder, pooling and classifier, and presets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from harness import (
    Footprint,
    Images,
    Method,
    MethodError,
    ScalingMethod,
    Stage,
    TrainingImages,
    Workload,
    defined_at,
    digest,
    hookimpl,
    saveable,
    vision,
)
from harness.arrays import Floats
from harness_methods import classifiers, coders, dictionaries, poolings
from harness_methods._vectors import ImageVectors


@saveable(name="harness.Encoder", formerly=["harness_methods._bag_of_words.Encoder"])
@dataclass(frozen=True)
class Encoder:
    """What is learned for one channel. `key` stands for all of it in the cache."""

    key: str
    dictionary: Any
    for_coder: Any = None
    for_pooling: Any = None


def preset(
    dictionary: Stage = dictionaries.kmeans,
    coder: Stage = coders.hard,
    pooling: Stage = poolings.maximum,
    classifier: Stage = classifiers.linear,
) -> Mapping[str, Stage]:
    return {"dictionary": dictionary, "coder": coder, "pooling": pooling, "classifier": classifier}


class BagOfWords(ImageVectors, ScalingMethod):
    """Each channel has its own dictionary, and their vectors are put end to end."""

    slots: ClassVar[Mapping[str, Stage]] = preset()
    has_long_vectors = True
    routines: ClassVar[tuple[str, ...]] = (
        *("images", "descriptors", "kmeans", "neighbours", "coding", "svm", "tuning"),
    )

    def learn(self, train: TrainingImages) -> None:
        channels = self.learn_scale(train).channels()
        self.encoders_ = [self._learn_encoder(channel) for channel in channels]

    def features(self, images: Images) -> Floats:
        pairs = zip(self.scaled(images).channels(), self.encoders_, strict=True)
        parts = [self._encode(channel, encoder) for channel, encoder in pairs]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def footprint(self, workload: Workload) -> Footprint:
        values = vars(self)
        size = "atoms" if "atoms" in values else "words"
        length = values.get(size, 0) * values.get("ways", 1) * workload.channels
        length *= sum(side**2 for side in values.get("pyramid", [1]))
        length *= workload.dimensions + 1 if self.slots["coder"] is coders.super_vector else 1
        return self.vectors_footprint(workload, length, f"Lower {size}, or set pyramid=[1]")

    def cached_stages(self, train: TrainingImages) -> list[str]:
        keys = (self._key("dictionary", [each.key, train.seed]) for each in train.channels())
        held = (train.workspace.seems_to_have("dictionary", key, shared=True) for key in keys)
        return ["dictionary"] if all(held) else []

    def restore(self, fitted: dict[str, Any]) -> None:
        if "svm_" in fitted:  # as saved before there could be several detectors
            words = fitted["dictionary_"]
            encoder = Encoder(digest(words.tobytes().hex(), self.params), words)
            fitted = {"encoders_": [encoder], "classifier_": fitted["svm_"]}
        super().restore(fitted)

    def _learn_encoder(self, train: TrainingImages) -> Encoder:
        def cached(kind: str, before: object, compute: Callable[[], Any]) -> tuple[str, Any]:
            stage, key = self.slots[kind], self._key(kind, before, train.workspace.code)
            if kind != "dictionary" and not stage.learn:
                return key, None
            return key, train.workspace.cached(kind, key, compute, shared=True)

        slots, values = self.slots, vars(self)
        learn = partial(slots["dictionary"].run, values, train)
        key, dictionary = cached("dictionary", [train.key, train.seed], learn)
        words = self._codebook(train, dictionary)
        key, for_coder = cached("coder", key, partial(slots["coder"].learned, values, train, words))
        code = partial(self._codes, words, for_coder)
        learn = partial(slots["pooling"].learned, values, train, code)
        key, for_pooling = cached("pooling", key, learn)
        return Encoder(key, dictionary, for_coder, for_pooling)

    def _key(self, kind: str, before: object, method_code: str = "") -> str:
        """The code of a stage that no plugin provides is known only as part of the method's."""
        stage = self.slots[kind]
        code = [stage.code, method_code if stage.source_hash is None else ""]
        return digest(before, code, stage.values(self.params | self.content_digests))

    def _encode(self, images: Images, encoder: Encoder) -> Floats:
        """A vector per image. Its codes are pooled as they are made, and then dropped."""
        words, pooling = self._codebook(images, encoder.dictionary), self.slots["pooling"]

        def image_vector(i: int) -> Floats:
            found = images.descriptors(i)
            codes = self._codes(words, encoder.for_coder, found)
            vector = np.asarray(pooling.run(vars(self), codes, found.xy, encoder.for_pooling), "f4")
            if vector.ndim != 1 or not np.isfinite(vector).all():
                raise _mistake(pooling, f"one finite vector, also for {len(found)} descriptors")
            return vector

        key = [
            encoder.key,
            images.workspace.code,
            [self.slots[k].code for k in ("coder", "pooling")],
        ]
        return images.encode(
            "coding", key, lambda shard: np.stack(list(map(image_vector, shard))), shared=True
        )

    def _codebook(self, images: Images, dictionary: Any) -> "vision.Codebook":
        first, device = images.descriptors(0), images.workspace.device
        try:
            return vision.Codebook(
                dictionary, first.values.shape[1], device=device, zero_byte=first.zero_byte
            )
        except ValueError as error:
            raise _mistake(self.slots["dictionary"], f"a row per word: {error}") from error

    def _codes(
        self, words: "vision.Codebook", learned: Any, found: "vision.Descriptors"
    ) -> "vision.Codes":
        coder, n = self.slots["coder"], len(found)
        # A coder never gets zero descriptors. A dummy one tells how wide its codes are.
        if not n:
            one = np.full((1, words.dimensions), 0.01 if found.are_floats else 1)
            found = vision.Descriptors(one.astype(found.values.dtype), np.zeros((1, 2)))
        codes = coder.run(vars(self), found, words, learned)
        if isinstance(codes, np.ndarray) and codes.ndim == 2:
            codes = vision.Codes.of_dense(codes)
        if not isinstance(codes, vision.Codes) or len(codes.values) != len(found):
            raise _mistake(coder, "an array with a row per descriptor, or vision.Codes")
        if not np.isfinite(codes.values).all():
            raise _mistake(coder, "finite values")
        return vision.Codes(codes.columns[:n], codes.values[:n], codes.width)


class Bow(BagOfWords):
    """Bag of words: k-means, hard assignment, average pooling and a linear SVM."""

    name = "bow"
    citation = "Csurka et al. (2004); Lin (2013), section 2.3"
    slots = preset(pooling=poolings.average)
    pyramid = (1,)


class Spm(BagOfWords):
    """Spatial pyramid matching: hard assignment and the intersection kernel."""

    name = "spm"
    citation = "Lazebnik, Schmid & Ponce (2006), Beyond Bags of Features"
    slots = preset(pooling=poolings.pyramid_match, classifier=classifiers.intersection)


class Llc(BagOfWords):
    """Locality-constrained linear coding: rebuild from the nearest words, max pooling."""

    name = "llc"
    citation = "Wang et al. (2010), Locality-constrained Linear Coding for Image Classification"
    slots = preset(coder=coders.llc)
    C = 10.0


class Lsc(BagOfWords):
    """Localized soft-assignment coding: a softmax over the nearest words, max pooling."""

    name = "lsc"
    citation = "Liu, Wang & Liu (2011), In Defense of Soft-assignment Coding"
    slots = preset(coder=coders.localized_soft)


class ScSpm(BagOfWords):
    """Sparse coding spatial pyramid matching: a learned dictionary, lasso codes, max pooling."""

    name = "scspm"
    citation = (
        "Yang, Yu, Gong & Huang (2009), Linear Spatial Pyramid Matching Using Sparse Coding for "
        "Image Classification"
    )
    routines = ("images", "descriptors", "lasso", "coding", "svm", "tuning")
    slots = preset(dictionaries.sparse, coders.sparse)
    C = 5.0


class LaplacianSc(BagOfWords):
    """Laplacian sparse coding: ScSPM, with like descriptors pulled towards like codes."""

    name = "laplacian-sc"
    citation = (
        "Gao, Tsang, Chia & Zhao (2010), Local Features Are Not Lonely: Laplacian Sparse Coding "
        "for Image Classification"
    )
    routines = (*BagOfWords.routines, "lasso")
    slots = preset(dictionaries.sparse, coders.laplacian)
    C = 5.0


def _mistake(stage: Stage, wanted: str) -> MethodError:
    place = defined_at(stage.function)
    return MethodError(f"The {stage.kind} {stage.name} must return {wanted} {place}.")


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Bow, Spm, Llc, Lsc, ScSpm, LaplacianSc]
