from harness import Method, hookimpl
from harness_methods import coders
from harness_methods._bag_of_words import BagOfWords, preset


class Llc(BagOfWords):
    """Locality-constrained linear coding: rebuild from the nearest words, max pooling."""

    name = "llc"
    citation = "Wang et al. (2010), Locality-constrained Linear Coding for Image Classification"
    slots = preset(coder=coders.llc)
    C = 10.0


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Llc]
