from pathlib import Path

from harness import Dataset, Extraction, Listing, Protocol, Sample, hookimpl
from harness.data.folds import SpecimenFolds


class Leaves(Dataset):
    """Photographs at <species>/<plant>/<view>.jpg."""

    name = "leaves"
    protocols = (Protocol("3-fold", "Folds by plant.", SpecimenFolds(3), Extraction(max_side=400)),)

    def list_samples(self, root: Path) -> Listing:
        files = root.glob("*/*/*.jpg")
        return Listing([Sample(f, f.parent.parent.name, specimen=str(f.parent)) for f in files])


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [Leaves]
