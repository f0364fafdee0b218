"""Finding a published dataset's images among what else lies in its folder."""

from collections.abc import Iterator
from pathlib import Path

from harness.data.folders.walking import scan
from harness.data.imaging.formats import IMAGE_SUFFIXES
from harness.errors import HarnessError
from harness.methods.samples import Sample


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `root` with its file names, in name order, without the clutter."""
    return iter(scan(root).folders.items())


def image_files(root: Path) -> list[Path]:
    """Every file under `root`, at any depth, that has an image's suffix."""
    return [path for path in scan(root).files if path.suffix.lower() in IMAGE_SUFFIXES]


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
            f"and {parents[1]}. Give the folder that holds the class folders."
        )
    return [Sample(path, path.parent.name) for path in files]
