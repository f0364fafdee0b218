from harness import Method, hookimpl
from harness_methods import poolings
from harness_methods._bag_of_words import BagOfWords, preset


class Bow(BagOfWords):
    """Bag of words: k-means, hard assignment, average pooling and a linear SVM."""

    name = "bow"
    citation = "Csurka et al. (2004); Lin (2013), section 2.3"
    slots = preset(pooling=poolings.average)
    pyramid = (1,)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Bow]
