from pathlib import Path

from harness import Counts, Dataset, Listing, hookimpl
from harness.data import list_specimens
from harness_datasets._protocols import LIN, figures, specimen_protocols


class Stonefly9(Dataset):
    """Stonefly larvae of nine taxa, photographed on blue."""

    name = "stonefly9"
    citation = f"Martínez-Muñoz et al. (2009); Lytle et al. (2010); {LIN}"
    expected = Counts(images=3826, classes=9, specimens=773)
    source = (
        "Its page is reported to be https://web.engr.oregonstate.edu/~tgd/bugid/stonefly9/; "
        "take the images and the segmentations."
    )
    takes_folder_options = True
    protocols = specimen_protocols(
        published=figures(
            "Lin (2013), Table 4.1",
            {"bow": (71.9, 1.0), "evidence-trees": (86.7, 1.8), "llc": (90.5, 1.2)},
        ),
        fused=figures(
            "Lin (2013), Table 4.1",
            {"bow": (83.9, 1.2), "evidence-trees": (93.6, 1.8), "llc": (96.2, 1.1)},
        ),
    )

    def list_samples(self, root: Path) -> Listing:
        return list_specimens(root, self, named_only=True)


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Stonefly9]
