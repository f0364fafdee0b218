from pathlib import Path

from harness import Counts, Dataset, Listing, hookimpl
from harness.data.loading import MANIFEST_SUFFIXES
from harness.data.manifest import read_manifest
from harness_datasets._papers import LIN, figures
from harness_datasets._specimen_layout import listing_of, specimen_listing
from harness_datasets._specimen_protocols import specimen_protocols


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
    takes_specimen_rule = True
    takes_manifest = True
    protocols = specimen_protocols(
        published=figures(
            "Lin (2013), Table 4.2",
            {"bow": (48.5, 2.6), "evidence-trees": (77.4, 1.8), "llc": (80.9, 2.3)},
        )
    )

    def list_samples(self, root: Path) -> Listing:
        names = [f"manifest{suffix}" for suffix in MANIFEST_SUFFIXES]
        places = [root, *(path for up in ("", "*/") for n in names for path in root.glob(up + n))]
        if manifest := next(filter(Path.is_file, places), None):
            samples = read_manifest(manifest, self.specimen_rule)
            return listing_of(samples, f"the manifest {manifest.name}")
        return specimen_listing(root, self.specimen_rule)


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Ept54]
