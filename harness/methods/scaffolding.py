"""`harness new`: an installable package with a small working plugin and its test."""

import keyword
import re
from importlib import resources
from pathlib import Path
from string import Template
from typing import Literal

from harness import locations
from harness.errors import HarnessError
from harness.methods.extraction import Extraction
from harness.methods.registry import Registry
from harness.output import atomic_folder, is_occupied
from harness.text import plain_name


def new_plugin(
    kind: Literal["method", "coder", "descriptor"],
    name: str,
    folder: Path | str | None = None,
    *,
    registry: Registry | None = None,
) -> Path:
    """Write an installable package with a small working plugin and a test.

    Args:
        kind: what the plugin provides.
        name: what commands will call it.
        folder: where to write. If it holds files, the package goes into a new folder `name` in it.
        registry: the plugins whose names are taken. The default is the installed ones.

    Returns:
        The package's folder.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise HarnessError(f"{name!r} cannot name a {kind}. Use letters, digits and hyphens.")
    registry = registry or Registry()
    taken = [m.name for m in registry.methods] + [s.name for s in registry.stages if s.kind == kind]
    if plain_name(name) in map(plain_name, [*taken, "all", "datasets", "leaderboard", "methods"]):
        raise HarnessError(f"The name {name} is taken. Choose another.")
    target = Path(folder or name).expanduser().absolute()
    if folder and is_occupied(target) and not (target / "pyproject.toml").exists():
        target /= name
    if is_occupied(target):
        raise HarnessError(f"{target} already holds files. Name a new folder with --dir.")
    words = re.split("[-_]", name.lower())
    package, function, cls = (
        "_".join(["harness", *words]),
        "_".join(words),
        "".join(map(str.title, words)),
    )
    values = {
        "name": name,
        "kind": kind,
        "distribution": package.replace("_", "-"),
        "package": package,
        "function": f"{function}_{kind}"
        if keyword.iskeyword(function) or function in ("np", "cv2")
        else function,
        "cls": f"My{cls}" if keyword.iskeyword(cls) or cls == "Method" else cls,
        "run": run_options(kind, name, registry),
    }
    files = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"src/{package}/__init__.py": kind,
        f"tests/test_{package}.py": "test",
    }
    remedy = "Name a folder that you can write to with --dir."
    locations.make_folder(target.parent, remedy)
    try:
        with atomic_folder(target) as staged:
            for path, template in files.items():
                text = (resources.files(__package__) / f"templates/{template}.txt").read_text(
                    "utf-8"
                )
                (staged / path).parent.mkdir(parents=True, exist_ok=True)
                (staged / path).write_text(Template(text).substitute(values), encoding="utf-8")
    except OSError as error:
        raise HarnessError(f"Cannot write to {target}: {error.strerror}. {remedy}") from error
    return target


def run_options(kind: str, name: str, registry: Registry) -> str:
    """The options of `harness run` that try a new plugin: a stage beside the one it replaces."""
    if kind == "method":
        return f"--method {name}"
    host = registry.method(registry.conventions.hosts[kind])
    usual = host.cls.slots[kind].name if kind in host.cls.slots else getattr(Extraction, kind)
    return f"--method {host.name} --set {kind}={usual},{name}"
