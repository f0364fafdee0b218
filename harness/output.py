"""Writing files, folders, figures and pages so that each is whole or absent, and loses nothing.

Every file that a user names follows one rule: it replaces an earlier output of its own kind, or
an empty file, and never anything else.
"""

import base64
import hashlib
import os
import secrets
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from harness.errors import HarnessError
from harness.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PARTIAL_SUFFIX = ".partial"
_PAUSES = (0.02, 0.1, 0.4, 1.5)


@dataclass(frozen=True)
class OutputKind:
    """`name` is such as "a model". `recognises` says whether an open file is one that we wrote."""

    name: str
    recognises: Callable[[IO[bytes]], bool]


def seal(content: bytes) -> str:
    """A digest of a file that we wrote, by which a later edit of it is noticed."""
    return hashlib.sha256(content).hexdigest()[:32]


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    partial = _hidden_beside(path, PARTIAL_SUFFIX)
    try:
        with partial.open("xb") as file:
            yield file
        _move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _hidden_beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{suffix}")


def _is_device_or_pipe(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _move(source: Path, target: Path) -> None:
    """Windows refuses while either is open, as it briefly is to a reader or a virus scanner."""
    for seconds in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


@contextmanager
def output_file(path: Path, kind: OutputKind) -> Iterator[IO[bytes]]:
    """`atomic_write` to a file that the user named. A device or a pipe is written, not replaced."""
    check_output(path, kind)
    is_special = _is_device_or_pipe(path)
    with _explained(path), path.open("wb") if is_special else atomic_write(path.resolve()) as file:
        yield file


def write_together(contents: Mapping[Path, bytes | Path]) -> None:
    """Write all of these files, or leave them all as they were. A `Path` is a file to copy."""
    files, done = {}, list[Path]()
    for path, content in contents.items():
        if isinstance(content, bytes) and _is_device_or_pipe(path):
            with _explained(path):
                path.write_bytes(content)
        else:
            files[path.resolve()] = content
    partial = {path: _hidden_beside(path, PARTIAL_SUFFIX) for path in files}
    earlier = {path: _hidden_beside(path, ".earlier") for path in files}
    try:
        for path, content in files.items():
            with _explained(path):
                if isinstance(content, Path):
                    shutil.copyfile(content, partial[path])
                else:
                    partial[path].write_bytes(content)
        for path in files:
            with _explained(path):
                if path.exists():
                    _move(path, earlier[path])
                done.append(path)
                _move(partial[path], path)
    except BaseException:
        for path in done:
            path.unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                _move(earlier[path], path)
        raise
    finally:
        for path in partial.values():
            path.unlink(missing_ok=True)
    for path in earlier.values():
        path.unlink(missing_ok=True)


def way_to(file: Path, start: Path) -> str | None:
    """Its path from the folder `start`, unless there is none or that spells the user's name."""
    try:
        way = Path(os.path.relpath(file.resolve(), start.resolve()))
    except ValueError:  # it is on another drive
        return None
    home = Path.home().resolve()
    enters_home = file.resolve().is_relative_to(home) and not start.resolve().is_relative_to(home)
    return None if enters_home else way.as_posix()


def check_output(path: Path, kind: OutputKind) -> None:
    """What `output_file` checks. Call it first, so that a wrong name is refused before the work."""
    folder = path.absolute().parent
    with _explained(path):
        if path.is_dir():
            raise HarnessError(f"{path} is a folder. Name a file.")
        if not folder.is_dir():
            raise HarnessError(f"Cannot write {path}: {folder} does not exist. Name another file.")
        if not os.access(place := path if path.exists() else folder, os.W_OK):
            raise HarnessError(f"Cannot write {path}: {place} is read-only. Name another file.")
        if path.is_file() and path.stat().st_size:
            with path.open("r+b") as file:  # fails now if a spreadsheet has locked it
                if not kind.recognises(file):
                    raise HarnessError(
                        f"{path} exists and is not {kind.name}. Name another file, or remove it."
                    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        may_be_open = isinstance(error, PermissionError) and os.access(path, os.W_OK)
        remedy = " Close the program that has it open, or name another file." * may_be_open
        raise HarnessError(f"Cannot write {path}: {error.strerror}.{remedy}") from error


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """An empty folder that becomes `target` if the block succeeds. `target` must hold nothing."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}-") as scratch:
        staged = Path(scratch) / target.name
        staged.mkdir()
        yield staged
        if target.exists():
            target.rmdir()
        _move(staged, target)


def is_occupied(folder: Path) -> bool:
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))


COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^Dv<P"
# Publishers refuse the Type 3 fonts that a PDF would otherwise have.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "pdf.fonttype": 42}
_SUFFIXES = (".png", ".pdf", ".svg")
_SEARCHED_BYTES = 1 << 16


def _is_figure(file: IO[bytes]) -> bool:
    """Matplotlib signs a PNG or an SVG near its start, and a PDF near its end."""
    start = file.read(_SEARCHED_BYTES)
    file.seek(max(0, file.seek(0, os.SEEK_END) - _SEARCHED_BYTES))
    return b"matplotlib.org" in start + file.read()


_FIGURE = OutputKind("a figure", _is_figure)


def series_style(place: int) -> dict[str, Any]:
    """Matplotlib's `color` and `marker` for a figure's series, numbered from 0."""
    return {"color": COLOURS[place % len(COLOURS)], "marker": _MARKERS[place % len(_MARKERS)]}


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise HarnessError(f"Cannot draw to {path}. End its name in {', '.join(_SUFFIXES)}.")
    check_output(path, _FIGURE)


def save_figure(draw: Callable[["Figure"], None], title: str, path: Path) -> None:
    """Let `draw` fill a new figure, and write it as PNG, PDF or SVG, by the path's ending."""
    import matplotlib  # slow to import
    from matplotlib.figure import Figure

    check_figure_path(path)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a script that the font lacks shows as boxes
        figure = Figure(figsize=(7, 4.2), layout="constrained")
        if title:
            figure.suptitle(title)
        draw(figure)
        with output_file(path, _FIGURE) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)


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
