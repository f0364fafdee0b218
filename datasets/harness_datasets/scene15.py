from pathlib import Path

from harness import Counts, Dataset, Download, Listing, Protocol, hookimpl
from harness.data import class_folder_samples
from harness.data.folds import PerClassDraws
from harness_datasets._protocols import SINGLE_SCALE


class Scene15(Dataset):
    """Indoor and outdoor scenes of fifteen kinds."""

    name = "scene15"
    citation = (
        "Lazebnik, Schmid & Ponce (2006), Beyond Bags of Features: Spatial Pyramid Matching for "
        "Recognizing Natural Scene Categories, CVPR"
    )
    expected = Counts(images=4485, classes=15)
    downloads = (
        Download(
            "https://web.archive.org/web/20070829035029/"
            "http://www-cvr.ai.uiuc.edu/ponce_grp/data/scene_categories/scene_categories.zip",
            "scene_categories.zip",
            "md5:58828019197b2ad0a7efb472e7a85c2a",
        ),
    )
    protocols = (
        Protocol(
            "standard",
            "Ten draws of 100 training images per class; the rest are tested.",
            PerClassDraws(train=100, test=None, draws=10),
            SINGLE_SCALE,
            metric="balanced_accuracy",
        ),
    )

    def list_samples(self, root: Path) -> Listing:
        return Listing(class_folder_samples(root))


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Scene15]
