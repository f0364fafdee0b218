"""A table's dates. Whether 01/02/2026 starts with its day is told by the others, or not at all."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

_TIME = re.compile(r"[T ,]+\d\d?:\d\d.*")
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_PLAIN = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
DATE_REMEDY = "Write dates as 2026-05-31."


def without_time(cell: str) -> str:
    return _TIME.sub("", cell)


def read_dates(cells: Iterable[str]) -> dict[str, date]:
    """The day of each cell of a column that can be read beyond doubt."""
    readings = {cell: _readings(without_time(cell)) for cell in set(cells)}
    orders = {order for own in readings.values() if len(own) == 1 for order in own} - set(_PLAIN)
    found = {}
    for cell, own in readings.items():
        days = {day for order, day in own.items() if len(own) == 1 or orders != {_other(order)}}
        if len(days) == 1:
            found[cell] = days.pop()
    return found


def _readings(text: str) -> dict[str, date]:
    words, found = " ".join(re.findall(r"\w+", text)), {}
    for form in (*_PLAIN, _DAY_FIRST, _MONTH_FIRST):
        with suppress(ValueError):
            found[form] = datetime.strptime(words, form).date()
        if found and form in _PLAIN:
            return found if len(words) >= len("20260531") else {}
    if "." in text:  # with points, the day always comes first
        found.pop(_MONTH_FIRST, None)
    return found


def _other(order: str) -> str:
    return _MONTH_FIRST if order == _DAY_FIRST else _DAY_FIRST
