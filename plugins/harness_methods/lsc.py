from typing import Annotated

from harness import Method, hookimpl, vision
from harness.arrays import Floats
from harness_methods._bag_of_words import NearestWords
from harness_methods._parameters import Neighbours, Positive


class Lsc(NearestWords):
    """Localized soft-assignment coding: a softmax over the nearest words, max pooling."""

    name = "lsc"
    citation = "Liu, Wang & Liu (2011), In Defense of Soft-assignment Coding"
    pooling = "max"

    k: Annotated[Neighbours, "Words that enter a code."] = 10
    beta: Annotated[Positive, "A word's weight is exp(-beta * squared distance)."] = 10.0

    def weights(self, nearest: "vision.Neighbours") -> Floats:
        return vision.localized_soft_weights(nearest, beta=self.beta)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Lsc]
