"""What a folder's name suggests that it holds."""

import re
from pathlib import Path

from harness.methods.samples import Role
from harness.text import relative_path

_FOLD = re.compile(r"(?:set|fold[-_ ]?)(\d+)", re.IGNORECASE)
_SPLIT = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
    r"[-_ ]?(?:set|data|images|\d*)",
    re.IGNORECASE,
)
_ROLES: tuple[Role, ...] = ("train", "validation", "test")
_MASK_WORD = re.compile(
    r"(?<![a-z])(seg|segs|labels?|gt|annotations?|trimaps?|matte|alpha|binary)(?![a-z])"
    r"|mask|segment(ed|ation)|silhouette|ground.?truth",
    re.IGNORECASE,
)


def folder_names(path: Path, root: Path) -> tuple[str, ...]:
    """The folders that lead from `root` to a file."""
    return tuple(relative_path(path, root).split("/")[:-1])


def fold_number(folder: str) -> int | None:
    """The fold that a folder such as set0 or fold_2 holds."""
    match = _FOLD.fullmatch(folder)
    return int(match[1]) if match else None


def split_role(folder: str) -> Role | None:
    """The side of a split that a folder such as train, Valid or test_set holds."""
    match = _SPLIT.fullmatch(folder)
    return next((role for role in _ROLES if match and match[role]), None)


def speaks_of_masks(name: str) -> bool:
    return bool(_MASK_WORD.search(name))
