"""Options that go with a repeated `--dataset`."""

from collections.abc import Sequence
from typing import TypeVar

from harness._utils.errors import HarnessError

Value = TypeVar("Value")


def one_for_each(
    datasets: Sequence[object], values: Sequence[Value], option: str
) -> Sequence[Value | None]:
    if values and len(values) != len(datasets):
        raise HarnessError(
            f"There are {len(datasets)} of --dataset and {len(values)} of {option}. Give {option} "
            "once for each dataset, in the same order, or not at all."
        )
    return values or [None] * len(datasets)
