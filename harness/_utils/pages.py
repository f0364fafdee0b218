"""Pages that are one file, fetch nothing, and show users' text as text."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness._utils.names import printable


def fill_page(
    template: Path, scripts: Sequence[str], styles: Sequence[str], **values: Any
) -> Iterator[str]:
    """The page, in pieces. Its scripts and styles lie beside the template.

    The template also gets `script`, `style`, and the `script_hash` for its security policy.
    """
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # slow to import
    from markupsafe import Markup

    def joined(names: Sequence[str], suffix: str) -> str:
        return "".join(template.with_name(name + suffix).read_text("utf-8") for name in names)

    script = f'"use strict";\n{joined(scripts, ".js")}'
    environment = Environment(
        loader=FileSystemLoader(template.parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template.name).generate(
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(joined(styles, ".css")),
        **values,
    )
