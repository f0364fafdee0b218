"""Telling the user, once for a whole run, which cut-outs are in doubt."""

import warnings
from pathlib import Path

from harness._utils.errors import HarnessWarning
from harness._utils.hashing import digest
from harness.data.cut_outs import cut_out_doubts
from harness.data.imaging.reporting import as_warning
from harness.features.files import image_files
from harness.features.flaws import known_flaws
from harness.runs.plan import Plan


def warn_of_cut_outs(plan: Plan) -> None:
    """Warn of doubtful cut-outs. Call it after the folds, whether they ran or were stored."""
    samples = plan.benchmark.samples
    recipes = (recipe for own in plan.recipes.values() for recipe in own)
    extractions = {
        digest(each.max_side, each.frame, each.masks): each
        for each in (member.extraction for recipe in recipes for member in recipe.family())
        if each.subject != "image"
    }
    flaws: dict[Path, str] = {}
    for extraction in extractions.values():
        flaws |= known_flaws(image_files(samples, range(len(samples))), extraction)
    for doubt in cut_out_doubts(flaws):
        warnings.warn(as_warning(doubt, plan.benchmark.root), HarnessWarning, stacklevel=4)
