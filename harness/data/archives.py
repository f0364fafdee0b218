"""Unpacking archives, with nothing written outside the target folder.

The standard library reads them, but does not extract them. Its filter for tar files came with
Python 3.11.4, and for a zip it silently drops or renames a file whose path leads outside.
"""

import lzma
import shutil
import subprocess
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from harness import limits
from harness.data.folders import is_clutter, scan_folder
from harness.errors import HarnessError

_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".rar")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_Members = Iterator[tuple[str, int, IO[bytes] | None]]
"""Each file's name, size and content. A link or a device has no content."""


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES)


def unpack(archive: Path, folder: Path, keep: Sequence[str] = ()) -> list[str]:
    """Write the archive's files, or those that `Download.keep` names, and return their paths.

    Only new, plain files are ever made, so no link can lead a later file out of `folder`.
    """
    written, total = list[str](), 0
    try:
        for name, size, content in _members(archive, folder, keep):
            if not (parts := _kept_parts(_safe_parts(archive, name), keep)):
                continue
            if content is None:
                raise HarnessError(
                    f"{archive.name} holds {name}, which is a link or a device and is not "
                    "unpacked. If you trust the archive, unpack it yourself and import the folder."
                )
            total += size
            _check_size(archive, folder, len(written) + 1, total, size)
            target = folder.joinpath(*parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as file:
                shutil.copyfileobj(content, file)
            written.append("/".join(parts))
    except FileExistsError as error:
        raise HarnessError(
            f"{archive.name} would overwrite {Path(error.filename).relative_to(folder)}. "
            "Unpack it yourself, and import the folder."
        ) from error
    except (OSError, *_DAMAGE) as error:
        raise HarnessError(
            f"Cannot unpack {archive.name}: {error}. "
            "Check that the file is complete and that the disk has room."
        ) from error
    return written


def unpack_nested(folder: Path) -> None:
    """Replace each archive under `folder` by its contents, and so on for those inside them."""
    depth = 0
    while archives := list(filter(is_archive, scan_folder(folder).files)):
        depth += 1
        limits.ARCHIVE_NESTING.check(depth, archives[0].name)
        for archive in archives:
            unpack(archive, archive.parent)
            archive.unlink()


def refuse_web_page(path: Path, name: str) -> None:
    """Refuse a web page under an archive's name, which a dead address often gives."""
    with path.open("rb") as file:
        start = file.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if start.startswith((b"<!doctype", b"<html", b"<?xml")):
        raise HarnessError(
            f"{name} is a web page, not the dataset: its address has probably moved. "
            "Download the file in a browser, then run `harness data import`."
        )


def _check_size(archive: Path, folder: Path, files: int, total: int, unwritten: int) -> None:
    limits.ARCHIVE_FILES.check(files, archive.name)
    limits.ARCHIVE_BYTES.check(total, archive.name)
    place = next(filter(Path.exists, (folder, *folder.parents)))
    if unwritten > (free := shutil.disk_usage(place).free):
        raise HarnessError(
            f"{archive.name} needs {unwritten / 1e9:.1f} GB more in {place}, which has "
            f"{free / 1e9:.1f} GB free. Set HARNESS_DATA to a larger disk."
        )


def _members(archive: Path, folder: Path, keep: Sequence[str]) -> _Members:
    refuse_web_page(archive, archive.name)
    with archive.open("rb") as file:
        magic = file.read(4)
    if magic == b"Rar!":
        yield from _rar_members(archive)
    elif magic.startswith((b"PK\x03", b"PK\x05")):
        with zipfile.ZipFile(archive) as zipped:
            if not keep:  # a zip gives its size first, so nothing need be written to refuse it
                total = sum(entry.file_size for entry in zipped.infolist())
                _check_size(archive, folder, len(zipped.infolist()), total, total)
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as content:
                        yield entry.filename, entry.file_size, content
    elif tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            yield from _tar_members(tar)
            tar.fileobj.read()  # type: ignore[call-arg]  # the checksum is at the very end
    else:
        raise HarnessError(
            f"{archive.name} is not a zip, tar or RAR archive. Import an archive or a folder."
        )


def _tar_members(tar: tarfile.TarFile) -> _Members:
    for member in tar:
        if not member.isdir():
            yield member.name, member.size, tar.extractfile(member) if member.isfile() else None


def _rar_members(archive: Path) -> _Members:
    """bsdtar turns it into a tar stream, so that the same checks apply."""
    program = shutil.which("bsdtar")
    if program is None:
        raise HarnessError(
            f"{archive.name} is a RAR archive, which needs the program bsdtar (libarchive-tools). "
            "Install it, or unpack the archive yourself and import the folder."
        )
    command = [program, "-cPf", "-", f"@{archive.absolute()}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        with tarfile.open(fileobj=process.stdout, mode="r|") as tar:
            yield from _tar_members(tar)
        process.communicate()
    if process.returncode:
        raise RuntimeError("bsdtar could not read it")


def _safe_parts(archive: Path, name: str) -> tuple[str, ...]:
    path = PurePosixPath(name.replace("\\", "/"))
    if (
        path.is_absolute()
        or ".." in path.parts
        or any(PureWindowsPath(p).drive for p in path.parts)
    ):
        raise HarnessError(
            f"{archive.name} holds {name}, which lies outside its folder. Nothing was imported. "
            "Get the archive from its publisher."
        )
    return path.parts


def _kept_parts(parts: tuple[str, ...], keep: Sequence[str]) -> tuple[str, ...]:
    """The path under which a file is written, which is empty if it is not."""
    if any(map(is_clutter, parts)):
        return ()
    for pattern in keep:
        if PurePosixPath(*parts).match(pattern):
            return parts[-len(PurePosixPath(pattern).parts) :]
    return () if keep else parts
