"""Further processes that fill the cache ahead of a loop whose threads would leave cores idle."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing

from harness.errors import Problem
from harness.features.sources import is_extracted
from harness.methods.memory import budget_for, memory_limit
from harness.methods.method import Method
from harness.methods.recipe import Recipe
from harness.methods.samples import Sample
from harness.methods.sources import Source
from harness.methods.timing import Seconds, held_bytes
from harness.methods.workspace import Workspace
from harness.parallel import spans
from harness.runs.executor import execute
from harness.runs.task import Task

_WORTH_HELPERS = 15.0  # seconds of work that are left; a helper takes a few to start
_BUSY_ENOUGH = 0.85
_TIMED_FOR_EACH_THREAD = 32
_DESCRIPTORS = "descriptors"


def helpers_needed(one_piece: Seconds, pieces_left: int, cores: int) -> int:
    """With small images most of the time goes to Python, whose threads must take turns."""
    is_busy = one_piece.cpu > _BUSY_ENOUGH * cores * one_piece.wall
    if is_busy or one_piece.wall * pieces_left < _WORTH_HELPERS:
        return 0
    # Not `memory_budget`, which a run may have settled as infinite.
    helpers = min(cores, pieces_left, int(budget_for(memory_limit()) / held_bytes()))
    return helpers if helpers > 1 else 0


def run_helpers(tasks: Sequence[Task], cores: int, report: Callable[[int], None]) -> None:
    """Run the tasks side by side, and report how many images they have done between them.

    Their failures are passed over: the caller does what is missing, and so meets the cause.
    """
    done: dict[int, int] = {}
    events = execute(enumerate(tasks), workers=len(tasks), threads=cores // len(tasks))
    with closing(events):
        for event in events:
            if event.kind == "warning":
                Problem("worker", event.content).report()
            elif event.kind == "progress" and event.content[2]:
                done[event.key] = event.content[1]
                report(sum(done.values()))


def describe_ahead(
    task: Task, recipe: Recipe, samples: Sequence[Sample], source: Source, workspace: Workspace
) -> None:
    """Time the describing of a few images, and share the rest among helpers if that would pay."""
    if workspace.threads == 1 or workspace.device != "cpu" or not _is_describable(recipe):
        return
    if os.name == "nt":  # it does not tell a child's CPU time, so the run's would be too low
        return
    missing = [n for n in range(source.length) if not is_extracted(source, n, workspace)]
    pieces = spans(len(missing), _TIMED_FOR_EACH_THREAD * workspace.threads)
    if len(pieces) < 4:
        return

    def describe(numbers: Sequence[int]) -> Seconds:
        start = Seconds.now()
        with workspace.phase(_DESCRIPTORS):
            for _ in workspace.stream(source.descriptors, numbers):
                pass
        return Seconds.now() - start

    describe(missing[pieces[0]])  # its time is mostly that of loading code
    helpers = helpers_needed(describe(missing[pieces[1]]), len(pieces) - 2, workspace.threads)
    if not helpers:
        return
    left = missing[pieces[2].start :]
    shares = spans(len(left), -(-len(left) // helpers))
    run_helpers(
        [task.describing(recipe, [samples[n] for n in left[share]], helpers) for share in shares],
        workspace.threads,
        lambda done: workspace.report(_DESCRIPTORS, done, len(left)),
    )
    with workspace.timer.adopting():
        describe(left)


def _is_describable(recipe: Recipe) -> bool:
    """A method that names no routines may read no descriptor. A network is too large to copy."""
    routines = recipe.method.routines
    return _DESCRIPTORS in routines and routines != Method.routines and not recipe.is_pretrained
