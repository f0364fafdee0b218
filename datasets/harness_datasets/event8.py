from pathlib import Path

from harness import Counts, Dataset, Download, Listing, Protocol, hookimpl
from harness.data import class_folder_samples
from harness.data.folds import PerClassDraws
from harness_datasets._protocols import SINGLE_SCALE, yang_table_1


class Event8(Dataset):
    """Eight sports (UIUC Sports)."""

    name = "event8"
    citation = (
        "Li & Fei-Fei (2007), What, Where and Who? Classifying Events by Scene and Object "
        "Recognition, ICCV"
    )
    expected = Counts(images=1579, classes=8)
    downloads = (
        Download(
            "http://vision.stanford.edu/lijiali/event_dataset/event_dataset.rar",
            "event_dataset.rar",
        ),
    )
    protocols = (
        Protocol(
            "yang2013",
            "Ten draws of 70 training and 60 test images per class.",
            PerClassDraws(train=70, test=60, draws=10),
            SINGLE_SCALE,
            published=yang_table_1(
                {
                    "nbnn": (74.6, 1.2),
                    "local-nbnn": (74.7, 2.0),
                    "spm": (80.0, 1.7),
                    "llc": (81.8, 1.5),
                    "lsc": (82.8, 2.0),
                    "ldc": (86.5, 1.1),
                }
            ),
        ),
    )

    def list_samples(self, root: Path) -> Listing:
        return Listing(class_folder_samples(root, inside="event_img"))


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Event8]
