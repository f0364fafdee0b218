"""The `--specimen` rule: how to tell from a path which specimen an image shows."""

import re
from pathlib import Path

from harness.errors import HarnessError

SPECIMEN_HELP = (
    "Give --specimen folder (a folder per specimen), --specimen REGEX (its first group is the "
    "specimen in the file name), or --specimen image (only if no specimen has two images)."
)


def specimen_by_rule(rule: str, path: Path, label: str) -> str | None:
    """The specimen's name, within its class. None under the rule `image`."""
    if rule == "image":
        return None
    if rule == "folder":
        return f"{label}/{path.parent.name}"
    try:
        match = re.search(rule, path.name)
    except re.error as error:
        raise HarnessError(f"--specimen {rule!r} is not a regular expression: {error}.") from error
    name = match and match.group(1 if match.re.groups else 0)
    if not name:
        raise HarnessError(
            f"--specimen {rule!r} finds no specimen in the name of {path}. {SPECIMEN_HELP}"
        )
    return f"{label}/{name}"
