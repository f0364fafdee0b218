"""The two source papers, and the descriptor settings that their protocols share."""

from collections.abc import Mapping

from harness.methods.dataset import Published
from harness.methods.extraction import Extraction

LIN = (
    "Lin (2013), A Study of Methods for Fine-grained Object Classification of Arthropod "
    "Specimens, MS thesis, Oregon State University"
)

# The eight codes of Lin's Table 4.5. The thesis does not give the others.
_FAMILIES = {
    ("Baetidae", "Ephemeroptera"): ("Calib", "Fallc"),
    ("Ameletidae", "Ephemeroptera"): ("Amelt",),
    ("Perlodidae", "Plecoptera"): ("Isogn",),
    ("Hydropsychidae", "Trichoptera"): ("Cerat", "Prpsy", "Hydro"),
    ("Brachycentridae", "Trichoptera"): ("Micras",),
}
LIN_TAXONOMY: Mapping[str, Mapping[str, str]] = {
    code: {"family": family, "order": order}
    for (family, order), codes in _FAMILIES.items()
    for code in codes
}

SINGLE_SCALE = Extraction(max_side=400, patches=(16,), step=4)


def figures(source: str, scores: Mapping[str, tuple[float, float | None]]) -> list[Published]:
    """Published figures, from each method's mean and deviation in percent."""
    return [Published(method, *score, source) for method, score in scores.items()]


def yang_table_1(scores: Mapping[str, tuple[float, float | None]]) -> list[Published]:
    return figures("Yang, Zhang & Xu (2013), Table 1", scores)
