"""Docstrings may describe several arguments in one entry. The API reference gives each its own."""

import re
from typing import Any

import griffe

_SHARED_ENTRY = re.compile(r"^    (\w+(?:, \w+)+): (.*(?:\n        .*)*)", re.MULTILINE)


class SharedArguments(griffe.Extension):  # type: ignore[misc]
    def on_instance(self, *, obj: Any, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = _SHARED_ENTRY.sub(_one_each, obj.docstring.value)


def _one_each(entry: re.Match[str]) -> str:
    return "\n".join(f"    {name}: {entry[2]}" for name in entry[1].split(", "))
