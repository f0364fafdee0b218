"""`--dry-run`: what a plan would run, and what of it is stored or cached."""

from typing import Any

from harness.features.files import fold_data
from harness.features.sources import is_extracted, make_source
from harness.features.views import views_of
from harness.methods.workspace import Workspace
from harness.runs.plan import Plan
from harness.runs.specs import board_of
from harness.store.records import Run, RunSpec
from harness.store.results import Store


def dry_run(plan: Plan, store: Store, force: bool = False) -> list[tuple[Run, dict[str, Any]]]:
    """Each run as it stands, with `folds_to_run` and `cached_stages`. Nothing is computed."""
    to_do, board, rows = plan.to_do(store, force), board_of(plan.benchmark), []
    for spec in plan.runs:
        folds = [fold for run, fold in to_do if run is spec]
        cached = [_cached(plan, spec, fold) for fold in folds]
        run = store.get(spec.id) or Run(spec, board, [])
        shares = {
            stage: sum(each.get(stage, 0) for each in cached) / len(cached)
            for stage in dict.fromkeys(stage for each in cached for stage in each)
        }
        outlook = {"cached": not folds, "folds_to_run": folds, "cached_stages": shares}
        rows.append((run, outlook))
    return rows


def _cached(plan: Plan, spec: RunSpec, fold: int) -> dict[str, float]:
    """The share of each stage's work that the cache holds, for the stages that can tell."""
    recipe, data = plan.recipes[spec.id][0], fold_data(plan.benchmark, fold)
    workspace = Workspace(settings=[spec.seed, data.metric])
    files = [*data.train, *data.test]
    source = make_source(files, recipe.extraction, recipe.detectors, workspace)
    held = sum(is_extracted(source, number, workspace) for number in range(len(files)))
    shares = {"descriptors": held / len(files)} if "descriptors" in recipe.method.routines else {}
    train = views_of(source, data, spec.seed, workspace)[0]
    return shares | dict.fromkeys(recipe.method.cached_stages(recipe.view(train)), 1.0)
