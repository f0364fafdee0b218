"""The columns of a table that `--input-column` hands to a method, such as a length or a month."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

from harness.data.cells import Numbers, is_number
from harness.data.spellings import given, loose
from harness.data.tables import RANKS, Table, find_column, heading_key
from harness.errors import HarnessError
from harness.methods.samples import Inputs, Sample
from harness.text import some, suggestion

NUMBERS, NAMES = "numbers", "names"
Kinds = Mapping[str, str]
"""For each input column, whether it holds `NUMBERS` or `NAMES`."""
_OF_THE_PICTURE = ("path", "mask", "specimen", "label", "fold")


def read_inputs(table: Table, kinds: Kinds) -> list[Inputs]:
    """Each row's. A column whose kind is empty holds numbers if most of its cells do."""
    columns = {name: _column(table, name, kind) for name, kind in kinds.items()}
    return [{name: own[row] for name, own in columns.items()} for row in range(len(table.rows))]


def _column(table: Table, name: str, kind: str) -> Sequence[float | str]:
    place = _place(table, name)
    cells = [given(row.exact(place)) for row in table.rows]
    filled = list(filter(None, cells))
    if not filled and not kind:
        raise HarnessError(f"The column {name} of {table.path} is empty. Leave out --input-column.")
    if kind == NAMES or (not kind and 2 * sum(map(is_number, filled)) <= len(filled)):
        return list(map(loose, cells))
    for row, cell in zip(table.rows, cells, strict=True):
        if cell and not is_number(cell):
            raise HarnessError(
                f"{table.where(row)} has the {name} {cell!r}, where the other values are numbers. "
                "Write a plain number, or empty the cell. If they are all names, start each with "
                "a letter."
            )
    numbers = Numbers(table, [place], name)
    pairs = zip(table.rows, cells, strict=True)
    return [numbers.read(row, place) if cell else math.nan for row, cell in pairs]


def _place(table: Table, name: str) -> int:
    if (place := find_column(table.headings, [name])) is None:
        raise HarnessError(
            f"{table.path} lacks the input column {name}.{suggestion(name, table.columns)} Its "
            f"columns are: {some(table.columns, 12)}."
        )
    if sum(heading_key(each) == heading_key(name) for each in table.headings) > 1:
        raise HarnessError(f"{table.path} has several columns called {name}. Rename all but one.")
    roles = [role for role in _OF_THE_PICTURE if table.places.get(role) == place]
    roles += ["split"] * (heading_key(name) == "split")
    if roles or heading_key(name) in RANKS:
        what = f"each image's {roles[0]}" if roles else "a part of the answer"
        raise HarnessError(
            f"The column {name} holds {what}, which no method may see. Leave out --input-column."
        )
    return place


def input_kinds(samples: Sequence[Sample]) -> dict[str, str]:
    """Of samples that may come from several tables, which must agree."""
    found = {
        (name, NAMES if isinstance(value, str) else NUMBERS)
        for sample in samples
        for name, value in sample.inputs.items()
    }
    kinds = dict(sorted(found))
    for name in (name for name, kind in found if kinds[name] != kind):
        raise HarnessError(
            f"The input column {name} has numbers in one table and names in another. Write it in "
            "one way."
        )
    return kinds


def refuse_answers_as_inputs(samples: Sequence[Sample]) -> None:
    """A column that differs between classes and never within one, as a code does, names them."""
    for name in samples[0].inputs:
        said = ((str(sample.inputs[name]), sample.label) for sample in samples)
        pairs = {(value, label) for value, label in said if value not in ("", "nan")}
        values, labels = ({pair[n] for pair in pairs} for n in (0, 1))
        if len(pairs) == len(labels) and len(values) > 1:
            raise HarnessError(
                f"The column {name} has one value for each class, so it would give the method the "
                "answer. Leave out --input-column."
            )


def with_inputs(sample: Sample, kinds: Kinds) -> Sample:
    """A sample that is to be identified, with just the inputs that a model was trained with."""
    known, inputs = {heading_key(n): value for n, value in sample.inputs.items()}, {}
    for name, kind in kinds.items():
        if heading_key(name) not in known:
            raise HarnessError(
                f"The model was trained with the input column {name}, which {sample.path.name} "
                f"lacks. Give a table with the columns path, specimen and {name}, or in Python a "
                "Sample with inputs."
            )
        value: object = known[heading_key(name)]
        if kind == NAMES:
            inputs[name] = loose(given(str("" if value is None else value)))
        elif value is None or (isinstance(value, Real) and not math.isinf(value)):
            inputs[name] = math.nan if value is None else float(value)  # type: ignore[assignment]
        else:
            raise HarnessError(f"{sample.path.name} has the {name} {value!r}. Give a number.")
    return replace(sample, inputs=inputs) if inputs or sample.inputs else sample
