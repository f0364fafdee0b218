from pathlib import Path

from harness import Counts, Dataset, Download, Listing, Protocol, Role, Sample, hookimpl
from harness.data import image_files, paths_named
from harness.data.folds import PublisherFolds
from harness_datasets._protocols import SINGLE_SCALE, yang_table_1

_INSTRUMENTS = ("bassoon", "erhu", "flute", "frenchhorn", "guitar", "saxophone", "violin")
_ROLES: dict[str, Role] = {"train": "train", "test": "test"}


class Ppmi(Dataset):
    """People playing one of seven musical instruments (PPMI+)."""

    name = "ppmi"
    citation = (
        "Yao & Fei-Fei (2010), Grouplet: A Structured Image Representation for Recognizing Human "
        "and Object Interactions, CVPR"
    )
    expected = Counts(images=1400, classes=7)
    downloads = (
        Download(
            "http://vision.stanford.edu/Datasets/norm_ppmi_7class.zip", "norm_ppmi_7class.zip"
        ),
    )
    protocols = (
        Protocol(
            "yang2013",
            "The publisher's split: 100 training and 100 test images per instrument.",
            PublisherFolds(),
            SINGLE_SCALE,
            published=yang_table_1(
                {
                    "nbnn": (72.4, None),
                    "local-nbnn": (76.6, None),
                    "spm": (53.3, None),
                    "llc": (66.3, None),
                    "lsc": (71.6, None),
                    "ldc": (83.3, None),
                }
            ),
        ),
    )

    def list_samples(self, root: Path) -> Listing:
        for name in ("norm_image", "play_instrument"):
            root = next(filter(Path.is_dir, paths_named(root, name)), root)
        samples = []
        for path in image_files(root):
            group, instrument, role = (path.parents[up].name.lower() for up in (2, 1, 0))
            if group != "with_instrument" and instrument in _INSTRUMENTS and role in _ROLES:
                samples.append(Sample(path, instrument, roles=(_ROLES[role],)))
        return Listing(samples)


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Ppmi]
