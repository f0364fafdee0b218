"""BibTeX for the methods and datasets that some runs used."""

import re
from collections.abc import Iterator, Sequence

from harness.methods.extraction import Extraction
from harness.methods.parameters import parameters_of, tuned_values
from harness.methods.registry import Registry
from harness.store.records import Run
from harness_leaderboard.latex import escaped

HEADING = "% The sources of the methods and datasets on a leaderboard."


def bibliography(runs: Sequence[Run], registry: Registry) -> str:
    """What has a citation but no entry in the plugins' conventions gets a @misc with that text."""
    references, entries = registry.conventions.references, list[str]()
    citations = {each.name: each.cls.citation for each in registry.methods}
    citations |= {each.name: each.cls.citation for each in registry.datasets}
    for name in sorted({name for run in runs for name in _names_in(run)}):
        if name in references:
            entries += references[name]
        elif citations.get(name):
            key = re.sub(r"[^A-Za-z0-9]+", "-", name)
            entries.append(
                f"@misc{{{key},\n  key = {{{key}}},\n  note = {{{escaped(citations[name])}}}\n}}"
            )
    return "\n\n".join([HEADING, *dict.fromkeys(entries)]) + "\n"


def _names_in(run: Run) -> Iterator[str]:
    """Its dataset and method, and the stages, members and backbones that its parameters name."""
    spec = run.spec
    yield run.board.dataset
    if "external" in spec.marks:
        return
    yield spec.method
    for name, value in spec.params.items():
        if name in spec.changed or name.split(".")[-1] not in parameters_of(Extraction):
            values = tuned_values(value) or (value if isinstance(value, list) else [value])
            yield from (each for each in values if isinstance(each, str))
