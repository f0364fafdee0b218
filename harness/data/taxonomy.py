"""The higher taxa of a dataset's classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness._utils.errors import HarnessError, some
from harness.data.loading import Benchmark
from harness.data.manifest import ALIASES
from harness.data.tables import read_table

RANKS = (
    *("species", "genus", "tribe", "subfamily", "family", "superfamily", "suborder", "order"),
    "phylum",
)
_HELP = "Give --taxonomy a table with the column label, and columns such as family and order."


@dataclass(frozen=True)
class Taxonomy:
    """`ranks` goes upwards. `lineages` has the taxon at each, for the classes that are known."""

    ranks: list[str]
    lineages: dict[str, tuple[str, ...]]

    def taxon(self, label: str, level: int) -> tuple[str, ...]:
        """With those above it, because one name may serve in two orders."""
        return self.lineages[label][level:]

    def distance(self, one: str, other: str) -> int:
        """Steps through the tree: 2 within a taxon of the lowest rank, 4 within the next."""
        levels = range(len(self.ranks) + 1)
        return 2 + 2 * next(n for n in levels if self.taxon(one, n) == self.taxon(other, n))


def load_taxonomy(benchmark: Benchmark, file: Path | None = None) -> Taxonomy:
    """From the file; or else the manifest's columns, `taxonomy.csv`, or the adapter."""
    items, beside = benchmark.samples.items, benchmark.root / "taxonomy.csv"
    entries: list[tuple[str, str, Mapping[str, str]]]
    if not file and items[0].columns.keys() & set(RANKS):
        entries = [(str(sample.path), sample.label, sample.columns) for sample in items]
    elif file or beside.is_file():
        table = read_table(file or beside, ["label"], {"label": (*ALIASES["label"], "code")})
        entries = [(where, row["label"], row) for where, row in table.rows(["label", *RANKS])]
    else:
        own = benchmark.adapter.taxonomy if benchmark.adapter else {}
        entries = [(benchmark.dataset, label, ranks) for label, ranks in own.items()]
    classes = benchmark.samples.classes
    spelled = {name.casefold(): name for name in classes} | {name: name for name in classes}
    ranks = [rank for rank in RANKS if any(row.get(rank) for _, _, row in entries)]
    known: dict[str, dict[str, str]] = {}
    for where, given, row in entries:
        if label := spelled.get(given) or spelled.get(given.casefold()):
            for rank in ranks:
                name = row.get(rank, "").capitalize()
                held = known.setdefault(label, {}).setdefault(rank, name)
                if held and name and held != name:
                    raise HarnessError(
                        f"{where} puts {label} in the {rank} {name}, not {held}. Correct one."
                    )
                known[label][rank] = held or name
    if len(known) < 2:
        raise HarnessError(f"No taxonomy is known for the classes {some(list(classes))}. {_HELP}")
    for rank in {"species", "genus"} & set(ranks):  # where they only name the classes again
        names = [own[rank] for own in known.values() if own[rank]]
        if len(set(names)) == len(names):
            ranks.remove(rank)
    # A class with no name at a rank stands alone there.
    lineages = {
        c: tuple(own[rank] or f"({c})" for rank in ranks) for c, own in sorted(known.items())
    }
    return Taxonomy(ranks, lineages)
