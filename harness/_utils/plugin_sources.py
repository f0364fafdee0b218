"""The source files that an outside plugin's version stands for."""

import ast
import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness._utils.hashing import digest

authors_files: set[str] = set()
"""Every file that has been hashed here: a mistake is reported at its last line in one of them."""


def source_hash(modules: Iterable[str], loose_file: Path | None) -> str:
    """A digest of each module's package, and of what a loose file imports from its folder."""
    files = {file for module in modules for file in _package_files(module)}
    if loose_file:
        files |= _with_siblings(loose_file)
    authors_files.update(map(str, files))
    # Line endings differ between checkouts of the same code.
    texts = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return digest(sorted(hashlib.sha256(text).hexdigest() for text in texts))[:12]


def _package_files(module: str) -> list[Path]:
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):  # passes over namespace packages
        if location := getattr(sys.modules.get(".".join(parts[:depth])), "__file__", None):
            file = Path(location)
            return list(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    return []


def _with_siblings(start: Path) -> set[Path]:
    """Read from the text, so that imports inside functions count too."""
    found, waiting = set(), [start]
    while waiting:
        if (file := waiting.pop()) not in found and file.is_file():
            found.add(file)
            for name in _imported_names(file):
                waiting += [start.with_name(f"{name}.py"), *start.with_name(name).rglob("*.py")]
    return found


def _imported_names(file: Path) -> set[str]:
    names = []
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.split(".")[0] for name in names} - {"harness"}
