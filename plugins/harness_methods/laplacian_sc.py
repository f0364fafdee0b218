from harness import Method, hookimpl
from harness_methods import coders, dictionaries
from harness_methods._bag_of_words import BagOfWords, preset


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


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [LaplacianSc]
