"""`harness review`, `harness report` and `harness suspects`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import harness
from harness.cli import options as shared
from harness.cli.options import RunId, Shipped
from harness.cli.output import notify, percent, print_json, print_table
from harness.errors import HarnessError
from harness.text import printable, some

_LISTED = 20
Predictions = Annotated[
    Path, Argument(metavar="PREDICTIONS", help="The table that `harness predict --output` wrote.")
]
Images = Annotated[
    Path | None, Option(metavar="FOLDER", help="The folder that was identified, if it has moved.")
]
Samples = Annotated[
    Path | None, Option(metavar="CSV", help="The columns sample, date, site and the like.")
]
NameColumn = Annotated[str | None, Option(metavar="NAME", help="The taxonomy's column of names.")]


def review(
    predictions: Predictions,
    output: Annotated[Path, Option(metavar="PAGE.html", help="The page to write.")],
    check: Annotated[
        int, Option(metavar="N", help="How many ok specimens to draw for quality control.")
    ] = 50,
    only: Annotated[
        list[str] | None,
        Option(metavar="SAMPLE", help="Show this sample alone, to one expert. May be repeated."),
    ] = None,
    taxonomy: shared.Taxonomy = None,
    samples: Samples = None,
    images: Images = None,
    label_column: NameColumn = None,
    encoding: shared.Encoding = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="The model that identified them, if it has moved.")
    ] = None,
    jobs: shared.Jobs = None,
    plugins: shared.Plugins = None,
) -> None:
    """Write a page on which an expert accepts or corrects the doubtful predictions."""
    from harness.cli.progress import RunProgress

    with RunProgress() as progress:
        queues = harness.review(
            predictions,
            output,
            check=check,
            only=only or (),
            taxonomy=taxonomy,
            samples=samples,
            images=images,
            label_column=label_column,
            encoding=encoding,
            model=model,
            plugins=plugins or (),
            jobs=jobs,
            report=progress.working,
        )
    listed = ", ".join(f"{queue}: {count}" for queue, count in queues.items()) or "its dishes"
    notify(f"Wrote {output} ({listed}). Open it in a browser, and save the corrections from there.")


def report(
    predictions: Predictions,
    output: Annotated[Path, Option(metavar="FOLDER", help="The folder to write.")],
    corrections: Annotated[
        list[Path] | None,
        Option(metavar="CSV", help="The columns specimen and label. May be repeated."),
    ] = None,
    taxonomy: shared.Taxonomy = None,
    samples: Samples = None,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="The title of the page and the archive.")
    ] = None,
    organisation: Annotated[
        str | None, Option(metavar="NAME", help="The organisation that publishes it.")
    ] = None,
    licence: Annotated[
        str | None, Option(metavar="CC0|CC-BY|CC-BY-NC", help="The archive's licence.")
    ] = None,
    images: Images = None,
    label_column: NameColumn = None,
    encoding: shared.Encoding = None,
) -> None:
    """Merge predictions and corrections into counts, indices, a page and a Darwin Core Archive."""
    written = harness.report(
        predictions,
        output,
        corrections=corrections or (),
        taxonomy=taxonomy,
        samples=samples,
        images=images,
        title=title,
        organisation=organisation,
        licence=licence,
        label_column=label_column,
        encoding=encoding,
    )
    notify(f"Wrote {', '.join(path.name for path in written)} in {output}.")


def suspects(
    run: RunId,
    output: Annotated[
        Path | None, Option(metavar="PAGE.html", help="Write a page with their pictures.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="PATH", help="The dataset's folder, for the pictures.")
    ] = None,
    reference: Shipped = False,
    db: shared.Db = None,
    as_json: shared.Json = False,
) -> None:
    """List the specimens whose labels look wrong, by a run's held-out answers."""
    from harness.lab.suspects import rank_suspects, write_suspects_page
    from harness_leaderboard import Results

    if data and not output:
        raise HarnessError("--data is for the pictures of a page. Add --output, or leave it out.")
    results = Results(db)
    found = shared.find_run(results, run, reference=reference)
    folds = (fold.fold for fold in found.folds)
    ranked = rank_suspects(found, dict(zip(folds, results.scores(found), strict=True)))
    doubted = [each for each in ranked if each.is_doubted]
    if output:
        name = found.board.tested_on or found.board.dataset
        root = found.board.images_root([data or Path(name)], harness.Registry())
        if root is None:
            raise HarnessError(
                f"The images of {name} were not found. Give --data the folder that "
                f"has {found.board.shown_paths[0]} and the others."
            )
        write_suspects_page(found, ranked, root.absolute(), output)
    if as_json:
        print_json(list(map(asdict, ranked)))
    else:
        print_table(
            doubted[:_LISTED],
            Specimen=lambda each: each.specimen,
            Label=lambda each: f"{each.label} ({percent(each.label_confidence)})",
            Likelier=lambda each: f"{each.suggested} ({percent(each.confidence)})",
            First_image=lambda each: each.paths[0],
        )
    notify(
        f"Another name is likelier than the label for {len(doubted)} of {len(ranked)} specimens."
    )
    if alone := [each.specimen for each in ranked if not each.is_judged]:
        notify(f"Not judged, since no fold had learned their class: {printable(some(alone))}.")
    if doubted or output:
        notify(
            f"Wrote {output}." if output else "--output PAGE.html shows them all, with pictures."
        )


COMMANDS = (review, report, suspects)
