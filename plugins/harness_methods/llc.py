from typing import Annotated

from harness import Method, hookimpl, vision
from harness.arrays import Floats
from harness_methods._bag_of_words import NearestWords
from harness_methods._parameters import Cost, Neighbours, Positive


class Llc(NearestWords):
    """Locality-constrained linear coding: rebuild from the nearest words, max pooling."""

    name = "llc"
    citation = "Wang et al. (2010), Locality-constrained Linear Coding for Image Classification"
    pooling = "max"

    k: Annotated[Neighbours, "Words that enter a code."] = 5
    ridge: Annotated[Positive, "Share of its trace added to the local Gram diagonal."] = 1e-4
    C: Cost = 10.0

    def weights(self, nearest: "vision.Neighbours") -> Floats:
        return vision.llc_weights(nearest, self.dictionary_, ridge=self.ridge)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Llc]
