from pathlib import Path

from harness import Counts, Dataset, Listing, hookimpl
from harness.data import list_specimens
from harness_datasets._protocols import LIN, LIN_TAXONOMY, figures, specimen_protocols


class Ept54(Dataset):
    """Mayfly, stonefly and caddisfly larvae of 54 taxa, photographed on blue."""

    name = "ept54"
    citation = LIN
    expected = Counts(images=10173, classes=54, specimens=3394)
    source = (
        "No public address is known: ask the insect identification group at Oregon State "
        "University. STONEFLY9's layout, <class>/<specimen>/ folders or a manifest.csv "
        "(path, label, specimen) are all read."
    )
    alternative = (
        "The nearest dataset that anyone can download has stream invertebrates of 29 taxa:\n"
        "  harness data fetch finbenthic29\n"
        "  harness run --method ldc --dataset finbenthic29"
    )
    taxonomy = LIN_TAXONOMY
    takes_specimen_rule = True
    takes_manifest = True
    takes_folder_options = True
    protocols = specimen_protocols(
        published=figures(
            "Lin (2013), Table 4.2",
            {"bow": (48.5, 2.6), "evidence-trees": (77.4, 1.8), "llc": (80.9, 2.3)},
        )
    )

    def list_samples(self, root: Path) -> Listing:
        return list_specimens(root, self)


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Ept54]
