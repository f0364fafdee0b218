"""Finding a stored run's images. Its board holds only their paths from the dataset's folder."""

from collections.abc import Sequence
from pathlib import Path, PurePath

from harness import locations
from harness.methods.registry import Registry
from harness.store.records import Board


def images_root(board: Board, given: Sequence[Path], registry: Registry) -> Path | None:
    """The folder with all of a board's images. A partial match may be another copy.

    `given` has folders or manifests to look in before the usual places.
    """
    # An imported board must not get a page to embed files from outside the dataset's folder.
    if any(path.anchor or ".." in path.parts for path in map(PurePath, board.paths)):
        return None

    def holds_all(root: Path) -> bool:
        return all((root / path).is_file() for path in board.paths)

    folders = [path.parent if path.is_file() else path for path in map(Path.expanduser, given)]
    if root := next(filter(holds_all, [*folders, locations.data_folder() / board.dataset]), None):
        return root
    made = (entry.cls().generate() for entry in registry.datasets if entry.name == board.dataset)
    return next(filter(holds_all, filter(None, made)), None)
