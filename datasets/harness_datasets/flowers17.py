import re
from pathlib import Path

from harness import (
    Counts,
    Dataset,
    Download,
    HarnessError,
    Listing,
    Protocol,
    Role,
    Sample,
    hookimpl,
)
from harness.data import image_files, paths_named
from harness.data.folds import PublisherFolds
from harness_datasets._protocols import SINGLE_SCALE, yang_table_1

_PAGE = "https://www.robots.ox.ac.uk/~vgg/data/flowers/17/"
_SPLITS = "datasplits.mat"
_ROLES: dict[str, Role] = {"trn": "train", "val": "validation", "tst": "test"}
_PER_CLASS = 80
_CLASSES = (
    *("daffodil", "snowdrop", "lily of the valley", "bluebell", "crocus", "iris", "tiger lily"),
    *("tulip", "fritillary", "sunflower", "daisy", "colt's foot", "dandelion", "cowslip"),
    *("buttercup", "windflower", "pansy"),
)


class Flowers17(Dataset):
    """Seventeen common British flowers, 80 photographs of each."""

    name = "flowers17"
    citation = "Nilsback & Zisserman (2006), A Visual Vocabulary for Flower Classification, CVPR"
    expected = Counts(images=1360, classes=17)
    downloads = (
        Download(
            _PAGE + "17flowers.tgz",
            "17flowers.tgz",
            "sha256:fe38a60f8b4a95e657551247d3e7d799a3fafcdbc595be504b12839967823d70",
        ),
        Download(
            _PAGE + _SPLITS,
            _SPLITS,
            "sha256:634c141457b039095372c70685ecb0cbc88b7945eb7a9673690c0a39ebf2d481",
        ),
    )
    protocols = (
        Protocol(
            "yang2013",
            "The publisher's three splits: 40 training and 20 test images per class.",
            PublisherFolds(),
            SINGLE_SCALE,
            published=yang_table_1(
                {
                    "nbnn": (63.2, 3.6),
                    "local-nbnn": (63.7, 3.3),
                    "spm": (67.2, 3.8),
                    "llc": (71.5, 2.8),
                    "lsc": (73.5, 3.1),
                    "ldc": (73.6, 2.2),
                }
            ),
        ),
    )

    def list_samples(self, root: Path) -> Listing:
        by_number: dict[int, Path] = {}
        for path in image_files(root):
            match = re.fullmatch(r"image_(\d{4})\.jpe?g", path.name, re.IGNORECASE)
            number = int(match[1]) if match else 0
            if (
                1 <= number <= _PER_CLASS * len(_CLASSES)
                and by_number.setdefault(number, path) != path
            ):
                raise HarnessError(
                    f"Flowers17 has one {path.name}, but here are {by_number[number]} and {path}. "
                    f"Give the folder that holds jpg/ and {_SPLITS}."
                )
        splits = _read_splits(root) if by_number else []
        return Listing(
            [
                Sample(path, _CLASSES[(n - 1) // _PER_CLASS], roles=tuple(s.get(n) for s in splits))
                for n, path in by_number.items()
            ]
        )


def _read_splits(root: Path) -> list[dict[int, Role]]:
    """For each split, the role of each image number. The numbers start at 1."""
    from scipy.io import loadmat  # slow to import

    remedy = f"It is a separate download: {_PAGE}{_SPLITS}"
    path = next(iter(paths_named(root, _SPLITS)), None)
    if path is None:
        raise HarnessError(f"There is no {_SPLITS} in {root}. Put it beside jpg/. {remedy}")
    try:
        table = loadmat(path)
        listed = [
            [(int(n), role) for key, role in _ROLES.items() for n in table[f"{key}{split}"].ravel()]
            for split in (1, 2, 3)
        ]
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise HarnessError(f"Cannot read the splits in {path}: {error}. {remedy}") from error
    if any(len(dict(pairs)) != len(pairs) for pairs in listed):
        raise HarnessError(f"{path} gives an image two roles in one split. Replace it. {remedy}")
    return [dict(pairs) for pairs in listed]


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Flowers17]
