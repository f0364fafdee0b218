"""What the user is told about cut-outs that may not show the animal."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from harness.errors import Problem


class Wording(NamedTuple):
    """`brief` goes in a row's note and on the preview, and the rest in a summary."""

    brief: str
    message: str
    remedy: str


WORDING = {
    "several": Wording(
        "several objects in the frame",
        "Several objects in the frame could be the animal, and only one is cut out.",
        "Crop each image to one animal, or give it a mask.",
    ),
    "furniture": Wording(
        "only a scale bar or a label was found",
        "What is cut out looks like a scale bar or a label, and no animal stands out beside it.",
        "Crop each image to the animal, or give it a mask.",
    ),
    "empty": Wording(
        "no specimen stands out",
        "No specimen stands out from the background, so the whole image is used.",
        "Give each image a mask, or leave it out.",
    ),
}


def cut_out_doubts(flaws: Mapping[Path, str], *, can_preview: bool = True) -> list[Problem]:
    """One doubt for each kind of flaw, with its files.

    Args:
        flaws: for each image in doubt, what `vision.find_specimen` said of it.
        can_preview: whether the images are a dataset, which `harness data preview` can draw.
    """
    doubts = []
    for flaw, (_, message, remedy) in WORDING.items():
        if files := sorted(path for path, own in flaws.items() if own == flaw):
            if can_preview:
                remedy = f"`harness data preview` shows these first. {remedy}"
            doubts.append(Problem("doubtful cut-out", message, remedy, files))
    return doubts
