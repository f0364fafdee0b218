from pathlib import Path

from harness import Counts, Dataset, Listing, hookimpl
from harness.data import list_specimens
from harness_datasets._protocols import LIN_TAXONOMY, specimen_protocols


class Ept29(Dataset):
    """Mayfly, stonefly and caddisfly larvae of 29 taxa, from the group that made EPT54."""

    name = "ept29"
    citation = "The insect identification group at Oregon State University"
    expected = Counts(images=4842, classes=29, specimens=1613)
    source = "Its page is reported to be http://web.engr.oregonstate.edu/~tgd/bugid/ept29/."
    taxonomy = LIN_TAXONOMY
    takes_specimen_rule = True
    takes_manifest = True
    takes_folder_options = True
    protocols = specimen_protocols()

    def list_samples(self, root: Path) -> Listing:
        return list_specimens(root, self)


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Ept29]
