"""Finding image files among what else lies in a folder."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness._utils.errors import HarnessError
from harness.contracts.samples import Sample

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".ppm", ".pgm"}
)
HEIC_SUFFIXES = frozenset({".heic", ".heif"})
RAW_SUFFIXES = frozenset(
    f".{name}"
    for name in [
        "3fr",
        "arw",
        "cr2",
        "cr3",
        "crw",
        "dng",
        "nef",
        "nrw",
        "orf",
        "pef",
        "raf",
        "raw",
        "rw2",
        "srw",
        "x3f",
    ]
)
_MASK_ENDING = ".seg.png"
_CLUTTER = ("__MACOSX", "Thumbs.db", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def readable_name(name: str) -> str:
    """A file's or a folder's name as the same text on every system and in every locale."""
    if any("\udc80" <= letter <= "\udcff" for letter in name):
        name = os.fsencode(name).decode("utf-8", "backslashreplace")
    return unicodedata.normalize("NFC", name)


def relative_path(path: Path, root: Path) -> str:
    return readable_name((path.relative_to(root) if path.is_relative_to(root) else path).as_posix())


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `root` with its file names, in name order, without the clutter."""

    def refuse(error: OSError) -> None:
        raise HarnessError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    seen = set()
    for folder, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # a link that leads back
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        yield Path(folder), sorted(name for name in files if not is_clutter(name))


def image_files(root: Path) -> list[Path]:
    """Every image under `root`, at any depth."""
    paths = (folder / name for folder, names in walk(root) for name in names)
    return [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]


def photos_and_masks(root: Path) -> tuple[list[Path], dict[str, list[Path]]]:
    """The photographs, and the files `<stem>.seg.png` by stem.

    A RAW or HEIC file counts, so that it is never passed over in silence, unless it has a twin
    of another kind: cameras write both.
    """
    photos, masks, kinds = [], defaultdict(list), (IMAGE_SUFFIXES, HEIC_SUFFIXES, RAW_SUFFIXES)
    for folder, names in walk(root):
        paths, taken = [folder / name for name in names], set[str]()
        for suffixes in kinds:
            own = [p for p in paths if p.suffix.lower() in suffixes and p.stem not in taken]
            taken |= {path.stem for path in own}
            for path in own:
                if path.name.lower().endswith(_MASK_ENDING):
                    masks[path.name[: -len(_MASK_ENDING)]].append(path)
                else:
                    photos.append(path)
    return photos, masks


def find_folder(root: Path, name: str) -> Path | None:
    """`root` or the shallowest folder under it with that name: archives unpack at any depth."""
    matches = [folder for folder, _ in walk(root) if folder.name == name]
    return min(matches, key=lambda folder: len(folder.parts), default=None)


def class_folder_samples(root: Path) -> list[Sample]:
    """Images in `<class>/` folders that are side by side, at any one depth under `root`."""
    files = [path for path in image_files(root) if path.parent != root]
    parents = sorted({path.parent.parent for path in files})
    if len(parents) > 1:
        raise HarnessError(
            f"Expected one folder of class folders, but there are images under both {parents[0]} "
            f"and {parents[1]}. Point --data at the folder that holds the class folders."
        )
    return [Sample(path, path.parent.name) for path in files]
