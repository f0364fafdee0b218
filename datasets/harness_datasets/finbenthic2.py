"""FIN-Benthic 2, as others' loaders report it.

Images/<specimen>/<image>.png
Machine_learning_splits.txt     a row for each image, with its taxa and its role in ten splits
"""

from collections.abc import Iterator
from pathlib import Path

from harness import Counts, Dataset, HarnessError, Listing, PassedOver, Sample, hookimpl
from harness.data import image_files
from harness_datasets._finbenthic import SPLITS, absent_images, find_file, read_roles, read_rows
from harness_datasets._protocols import specimen_protocols

_TABLE = "Machine_learning_splits.txt"
_RANKS = {f"Class_{rank}": rank for rank in ("species", "genus", "family", "order")}
_SPLITS = [f"SPLIT{number + 1}" for number in range(SPLITS)]
_NEEDED = ("tunnus", "Class", "Img_id", *_RANKS, *_SPLITS)


class FinBenthic2(Dataset):
    """Finnish stream invertebrates of 39 taxa, with up to 50 images of each animal."""

    name = "finbenthic2"
    citation = "Ärje et al. (2020)"
    expected = Counts(images=460004, classes=39, specimens=9631)
    source = (
        "Its page is reported to be "
        "https://etsin.fairdata.fi/dataset/a11cdc26-b9d0-4af1-9285-803d65a696a3."
    )
    protocols = specimen_protocols()

    def list_samples(self, root: Path) -> Listing:
        table = find_file(root, _TABLE, beside="Images")
        images = {f"{p.parent.name}/{p.name}": p for p in image_files(table.parent / "Images")}
        samples, absent = [], []
        for line, row in _named_rows(table):
            name = f"{row['tunnus']}/{row['Img_id']}"
            if name not in images:
                absent.append(name)
                continue
            roles = read_roles((row[split] for split in _SPLITS), table, line)
            ranks = {rank: "" if row[key] == "NA" else row[key] for key, rank in _RANKS.items()}
            samples.append(
                Sample(images[name], row["Class"], row["tunnus"], roles=roles, columns=ranks)
            )
        listed = {sample.path for sample in samples}
        unlisted = [path for path in images.values() if path not in listed]
        return Listing(
            samples,
            f"the images and the ten splits of {_TABLE}",
            doubts=absent_images(table, absent),
            passed_over=[PassedOver(f"not listed in {_TABLE}", unlisted)],
        )


def _named_rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row starts with a number for which the heading has no name, as R writes its tables."""
    rows = read_rows(table)
    _, heading = next(rows, (0, list[str]()))
    if lacking := [name for name in _NEEDED if name not in heading]:
        raise HarnessError(f"{table} has no column {lacking[0]}. Restore the publisher's file.")
    for line, cells in rows:
        if len(cells) != len(heading) + 1:
            raise HarnessError(
                f"{table}, line {line} has {len(cells)} values instead of {len(heading) + 1}. "
                "Restore the publisher's file."
            )
        yield line, dict(zip(heading, cells[1:], strict=True))


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [FinBenthic2]
