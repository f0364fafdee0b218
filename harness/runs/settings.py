"""`--set key=value`: parsing it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from harness._utils.errors import HarnessError
from harness._utils.names import plain_name

_VALUE = r"\s*(\[[^\[\]]*\]|[^,\[\]]+)\s*"


@dataclass(frozen=True)
class Setting:
    """`method` is what stands before the key's dot, if anything. Several `values` are a sweep."""

    method: str | None
    key: str
    values: list[Any]

    @property
    def name(self) -> str:
        return f"{self.method}.{self.key}" if self.method else self.key

    @property
    def address(self) -> tuple[str, ...]:
        """The parts of its name, as they are compared."""
        return tuple(map(plain_name, self.name.split(".")))


Settings = Mapping[str, Any] | Iterable[str | Setting] | str
"""A value for each key, or texts as `--set` takes them."""


def parse_settings(settings: Settings) -> list[Setting]:
    if isinstance(settings, Mapping):
        pairs = [(key, [value]) for key, value in settings.items()]
    else:
        pairs = [_parse(item) for item in ([settings] if isinstance(settings, str) else settings)]
    parsed: dict[tuple[str, ...], Setting] = {}
    for name, values in pairs:
        method, _, key = name.rpartition(".")
        setting = Setting(method or None, key, values)
        if parsed.setdefault(setting.address, setting) != setting:
            raise HarnessError(f"--set gives {name} twice. To try several values: {name}=a,b")
    return list(parsed.values())


def _parse(text: str | Setting) -> tuple[str, list[Any]]:
    if isinstance(text, Setting):
        return text.name, text.values
    key, _, values = text.partition("=")
    if not key.strip() or "=" in values or not re.fullmatch(f"{_VALUE}(,{_VALUE})*", values):
        raise HarnessError(
            f"--set {text} is not key=value. Write KEY=5 for a value, KEY=5,10 for a sweep or "
            "KEY=[16,24] for a list, and repeat --set for each key."
        )
    return key.strip(), [_value(item.strip()) for item in re.findall(_VALUE, values)]


def _value(text: str) -> Any:
    if text.startswith("["):
        return [_value(item.strip()) for item in text[1:-1].split(",") if item.strip()]
    return None if text == "none" else text
