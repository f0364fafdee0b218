"""`harness figure`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from harness.cli.choosing import Choice, chooses_board, chosen_board
from harness.cli.options import Command, Db
from harness.cli.output import notify
from harness.cli.results import RunId, Shipped

app = Typer(help="Draw a figure for a paper.", no_args_is_help=True, rich_markup_mode=None)
Output = Annotated[Path, Option(metavar="FILE", help="A PDF, SVG or PNG file.")]
_OF_A_RUN = {
    "confusion": "A run's confusion matrix.",
    "reliability": "How often a run's answers are right, against their confidence.",
}
_OF_A_BOARD = {
    "time": "Each board's scores against time.",
    "sweep": "The score against each setting that was varied.",
    "ranks": "Mean ranks over datasets, with their critical difference.",
}


def _of_a_run(kind: str) -> Command:
    def command(run: RunId, output: Output, reference: Shipped = False, db: Db = None) -> None:
        from harness_leaderboard import Results, draw_run

        results = Results(db)
        draw_run(kind, results.find(run, reference=reference), output, results)
        notify(f"The figure is in {output}.")

    return command


def _of_a_board(kind: str) -> Command:
    @chooses_board
    def command(output: Output, *, choice: Choice) -> None:
        from harness_leaderboard import draw_board

        draw_board(kind, chosen_board(choice), output)
        notify(f"The figure is in {output}.")

    return command


for kind, text in _OF_A_RUN.items():
    app.command(kind, help=text)(_of_a_run(kind))
for kind, text in _OF_A_BOARD.items():
    app.command(kind, help=text)(_of_a_board(kind))
