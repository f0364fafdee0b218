"""Writing a folder of files again, without losing an edit of any."""

import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.errors import HarnessError, HarnessWarning
from harness.output import OutputKind, atomic_write, check_output, output_file, seal

_SEALS = ".harness-report"


def write_folder(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """A file whose content is None is not part of this report, so an earlier one's is removed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HarnessError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    earlier: list[str] = []
    # With a damaged list of digests, every file counts as edited.
    with suppress(OSError, ValueError, TypeError):
        earlier = list(json.loads((folder / _SEALS).read_bytes()))
    kind = OutputKind("an unedited part of a report", lambda file: seal(file.read()) in earlier)
    for name in files:
        check_output(folder / name, kind)
    seals = [seal(content) for content in files.values() if content is not None]
    _note(folder, [*earlier, *seals])  # first, so that an interruption leaves no file unsealed
    for name, content in files.items():
        if content is None:
            _remove(folder / name)
        else:
            with output_file(folder / name, kind) as file:
                file.write(content)
    _note(folder, seals)


def _remove(file: Path) -> None:
    with suppress(FileNotFoundError):
        file.unlink()
        message = (
            f"The earlier report's {file.name} was removed, since this one has nothing for it."
        )
        warnings.warn(message, HarnessWarning, stacklevel=4)


def _note(folder: Path, seals: list[str]) -> None:
    with atomic_write(folder / _SEALS) as file:
        file.write(json.dumps(seals).encode())
