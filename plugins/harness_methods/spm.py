from harness import Method, hookimpl
from harness_methods import classifiers, poolings
from harness_methods._bag_of_words import BagOfWords, preset


class Spm(BagOfWords):
    """Spatial pyramid matching: hard assignment and the intersection kernel."""

    name = "spm"
    citation = "Lazebnik, Schmid & Ponce (2006), Beyond Bags of Features"
    slots = preset(pooling=poolings.pyramid_match, classifier=classifiers.intersection)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Spm]
