from harness import Method, hookimpl
from harness_methods import coders, dictionaries
from harness_methods._bag_of_words import BagOfWords, preset


class ScSpm(BagOfWords):
    """Sparse coding SPM: a learned dictionary, lasso codes, max pooling of their sizes."""

    name = "scspm"
    citation = (
        "Yang, Yu, Gong & Huang (2009), Linear Spatial Pyramid Matching Using Sparse Coding for "
        "Image Classification"
    )
    routines = ("images", "descriptors", "lasso", "coding", "svm", "tuning")
    slots = preset(dictionaries.sparse, coders.sparse)
    C = 5.0


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [ScSpm]
