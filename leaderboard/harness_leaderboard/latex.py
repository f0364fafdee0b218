"""For papers: tables as LaTeX floats that need booktabs alone, and their sources as BibTeX."""

import re
from collections.abc import Iterable, Iterator, Sequence

from harness import Extraction, Registry, Run, tuned_values
from harness.text import printable
from harness_leaderboard.tables import Cell, Column, Table

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # After a line break, LaTeX would read these as its options.
        **{character: f"{{{character}}}" for character in "[]*`"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)
_EMPHASIS = {"tied": r"\textbf", "faint": r"\textit"}
_PARAGRAPHS = {"Figures": 0.36, "Source": 0.24, "Notes": 0.14}
"""The share of the line that a column of running text gets."""
_DESCRIPTOR_SETTINGS = set(Extraction().params)
BIBTEX_HEADING = "% The sources of the methods and datasets on a leaderboard."


def latex(tables: Sequence[Table], legend: str) -> str:
    """`legend` goes into the caption of each table of scores, before what its columns mean."""
    floats = [_float(table, legend) for table in tables]
    return "\n".join(["% Needs \\usepackage{booktabs}.\n", *floats])


def _float(table: Table, legend: str) -> str:
    columns = table.columns
    explained = [column.meaning for column in columns if column.meaning]
    notes = [note.removeprefix("Scores are percent. ") for note in table.notes]
    caption = " ".join(
        [
            f"{table.title}.",
            *filter(None, [table.lead]),
            *([legend, *explained] if explained else []),
            *notes,
        ]
    )
    texts = [[_cell(cell, numeric=column.numeric) for cell in column.cells] for column in columns]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        r"\setlength{\belowcaptionskip}{6pt}",
        rf"\caption[{{{_escaped(table.title)}}}]{{{_escaped(caption)}}}",
        rf"\makebox[\linewidth]{{\begin{{tabular}}{{{''.join(map(_alignment, columns))}}}",
        r"\toprule",
        _line(_heading(column.heading) for column in columns),
        r"\midrule",
        *map(_line, zip(*texts, strict=True)),
        r"\bottomrule",
        r"\end{tabular}}",  # a wide table spills into both margins alike
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _alignment(column: Column) -> str:
    if share := _PARAGRAPHS.get(column.heading):
        return rf"p{{{share}\linewidth}}"
    return "r" if column.numeric else "l"


def _heading(text: str) -> str:
    lines = r"\\".join(map(_escaped, text.split("\n")))
    return rf"\shortstack[l]{{{lines}}}" if "\n" in text else lines


def _line(texts: Iterable[str]) -> str:
    return " & ".join(texts) + r" \\"


def _cell(cell: Cell, *, numeric: bool) -> str:
    text = _escaped(cell.text)
    if numeric:
        text = re.sub(r"^-", "$-$", re.sub(r"(?<=\d)-", "--", text))
    if text and cell.tone in _EMPHASIS:
        text = rf"{_EMPHASIS[cell.tone]}{{{text}}}"
    return rf"{text}\textsuperscript{{{cell.marks}}}" if cell.marks else text


def _escaped(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", printable(text).translate(_ESCAPES))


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
                f"@misc{{{key},\n  key = {{{key}}},\n  note = {{{_escaped(citations[name])}}}\n}}"
            )
    return "\n\n".join([BIBTEX_HEADING, *dict.fromkeys(entries)]) + "\n"


def _names_in(run: Run) -> Iterator[str]:
    """Its dataset and method, and the stages, members and backbones that its parameters name."""
    spec = run.spec
    yield run.board.dataset
    if "external" in spec.marks:
        return
    yield spec.method
    for name, value in spec.params.items():
        if name in spec.changed or name.split(".")[-1] not in _DESCRIPTOR_SETTINGS:
            values = tuned_values(value) or (value if isinstance(value, list) else [value])
            yield from (each for each in values if isinstance(each, str))
