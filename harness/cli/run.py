"""`harness run`."""

from typing import Annotated

from typer import Exit, Option

from harness.cli.options import Data, Db, Json, Plugins, ProtocolName, Specimen
from harness.cli.output import notify, print_json, results_console


def run(
    method: Annotated[list[str], Option(metavar="M[,M...]|all", help="See `harness methods`.")],
    dataset: Annotated[str, Option(metavar="NAME", help="See `harness datasets`.")],
    data: Data = None,
    protocol: ProtocolName = None,
    fold: Annotated[
        list[int] | None, Option(metavar="N", help="Only this fold, from 0. May be repeated.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="k=5, ldc.k=5, a sweep k=5,10, or a list k=[1,2]."
        ),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the method, never the folds.")] = 0,
    jobs: Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Fail a run if one fold takes longer.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Run stored folds again.")] = False,
    specimen: Specimen = None,
    plugins: Plugins = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Evaluate methods on a dataset and store the results."""
    from harness.cli.progress import RunProgress
    from harness.run.evaluation import evaluate
    from harness_leaderboard.terminal import print_runs

    try:
        with RunProgress() as progress:
            runs = evaluate(
                method,
                dataset,
                data=data,
                protocol=protocol,
                specimen=specimen,
                folds=fold,
                settings=settings or (),
                seed=seed,
                jobs=jobs,
                timeout=timeout,
                force=force,
                plugins=plugins or (),
                db=db,
                observer=progress,
            )
    except KeyboardInterrupt:
        notify("Interrupted. Finished work is kept: the same command resumes.")
        raise Exit(130) from None
    if as_json:
        print_json([result.details() for result in runs])
    else:
        print_runs(runs, results_console())
    if any(not fold or number in fold for result in runs for number in result.errors):
        raise Exit(1)
