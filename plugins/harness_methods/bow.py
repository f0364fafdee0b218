from harness import Method, hookimpl
from harness_methods._bag_of_words import NearestWords
from harness_methods._parameters import Pyramid


class Bow(NearestWords):
    """Bag of words: k-means, hard assignment, average pooling and a linear SVM."""

    name = "bow"
    citation = "Csurka et al. (2004); Lin (2013), section 2.3"
    pooling = "average"

    pyramid: Pyramid = (1,)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Bow]
