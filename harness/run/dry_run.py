"""`--dry-run`: what a request would run, and what of it is stored or cached."""

from typing import Any

from harness.contracts.workspace import Workspace
from harness.discovery.recipes import make_recipe
from harness.features.files import fold_data
from harness.features.views import is_extracted, make_source, views_of
from harness.run.plan import Planned, board_of
from harness.run.request import Request
from harness.store.records import Run
from harness.store.results import Store


def dry_run(
    request: Request, store: Store, force: bool = False
) -> list[tuple[Run, dict[str, Any]]]:
    """Each run as it stands, with `folds_to_run` and `cached_stages`. Nothing is computed."""
    to_do, board, rows = request.to_do(store, force), board_of(request.benchmark), []
    for planned in request.runs:
        folds = [fold for run, fold in to_do if run is planned]
        cached = [_cached(request, planned, fold) for fold in folds]
        run = store.get(planned.spec.id) or Run(planned.spec, board, [])
        shares = {
            stage: sum(each.get(stage, 0) for each in cached) / len(cached)
            for stage in dict.fromkeys(stage for each in cached for stage in each)
        }
        outlook = {"cached": not folds, "folds_to_run": folds, "cached_stages": shares}
        rows.append((run, outlook))
    return rows


def _cached(request: Request, planned: Planned, fold: int) -> dict[str, float]:
    """The share of each stage's work that the cache holds, for the stages that can tell."""
    params = (planned.candidates or [planned.spec.params])[0]
    recipe = make_recipe(request.registry, planned.spec.method, params)
    data, workspace = fold_data(request.benchmark, fold), Workspace()
    files = [*data.train, *data.test]
    source = make_source(files, recipe.extraction, recipe.detectors, workspace)
    held = sum(is_extracted(source, number, workspace) for number in range(len(files)))
    shares = {"descriptors": held / len(files)} if "descriptors" in recipe.method.stages else {}
    train = views_of(source, data, planned.spec.seed, workspace)[0]
    return shares | dict.fromkeys(recipe.method.cached_stages(train), 1.0)
