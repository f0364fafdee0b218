from harness import Method, hookimpl
from harness_methods._bag_of_words import NearestWords
from harness_methods._parameters import Classifier


class Spm(NearestWords):
    """Spatial pyramid matching: hard assignment and the intersection kernel."""

    name = "spm"
    citation = "Lazebnik, Schmid & Ponce (2006), Beyond Bags of Features"
    pooling = "pyramid match"

    classifier: Classifier = "intersection"


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Spm]
