from harness import Method, hookimpl
from harness_methods import coders
from harness_methods._bag_of_words import BagOfWords, preset


class Lsc(BagOfWords):
    """Localized soft-assignment coding: a softmax over the nearest words, max pooling."""

    name = "lsc"
    citation = "Liu, Wang & Liu (2011), In Defense of Soft-assignment Coding"
    slots = preset(coder=coders.localized_soft)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Lsc]
