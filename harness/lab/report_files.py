"""A report's tables, and writing its folder again without losing an edit of any file."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harness.data.tables import heading_key, read_table
from harness.data.taxa import Taxa, Taxon
from harness.errors import HarnessError
from harness.lab.corrections import Determination
from harness.lab.counts import Count
from harness.lab.indices import Indices
from harness.models.identification import UNNAMED
from harness.models.prediction_files import as_read, text_in
from harness.output import OutputKind, atomic_write, check_output, output_file, seal
from harness.spreadsheets import Rows, TableKind

_MANIFEST = ("path", "label", "specimen", "sample", "mask")
_SPECIMENS = (
    *("sample", "specimen", "taxon", "source", "determined_by", "determined_on"),
    *("model_label", "model_confidence", "model_status"),
)


def counts_table(counts: Sequence[Count]) -> bytes:
    return _csv(Count._fields, counts, 2)


def indices_table(indices: Sequence[Indices]) -> bytes:
    return _csv(Indices._fields, indices, 4)


def matrix_table(counts: Sequence[Count], samples: Sequence[str]) -> bytes:
    """The plain counts of the named specimens."""
    cells = {(c.sample, c.taxon): c.count for c in counts if c.count and c.taxon not in UNNAMED}
    taxa = sorted({taxon for _, taxon in cells})
    return _csv(["sample", *taxa], ([s, *(cells.get((s, t), 0) for t in taxa)] for s in samples))


def specimens_table(determined: Sequence[Determination]) -> bytes:
    def cells(each: Determination) -> Sequence[object]:
        row, source = each.specimen, "person" if each.is_by_person else "model"
        named = *row.key, each.taxon, source, each.determined_by, each.determined_on
        return *named, each.specimen.by_model.label, row.confidence, each.specimen.by_model.status

    return _csv(_SPECIMENS, map(cells, determined), 4)


def reviewed_table(
    determined: Sequence[Determination], classes: Sequence[str], taxa: Taxa
) -> bytes | None:
    """A manifest of the specimens that a person named, for `train --add`.

    A name above one of the classes is left out, or it would become that class's rival.
    """
    coarse = {taxon for name in classes for taxon in taxa[name].ancestors}
    chosen = [
        each
        for each in determined
        if each.is_by_person and each.is_named and each.specimen.views
        if each.taxon in classes or Taxon(each.taxon) not in coarse
    ]
    if not chosen:
        return None
    others = [n for n in chosen[0].specimen.columns if heading_key(n) not in (*_MANIFEST, "fold")]
    rows = [
        [
            *(view.path.as_posix(), each.taxon, each.specimen.specimen, each.sample),
            view.mask and view.mask.as_posix(),
            *(each.specimen.columns[name] for name in others),
        ]
        for each in chosen
        for view in each.specimen.views
    ]
    return _csv([*_MANIFEST, *others], rows)


def refuse_to_lose_reviewed(earlier: Path, determined: Sequence[Determination]) -> None:
    """Another batch's reviewed specimens are kept for training, and this report lacks them."""
    if earlier.is_file():
        own = {as_read(view.path.as_posix()) for each in determined for view in each.specimen.views}
        table = read_table(earlier, {"path": ["path"]}, ["path"])
        if any(text_in(table, row, "path") not in own for row in table.rows):
            raise HarnessError(f"{earlier} is of other photographs. Give another --output.")


def _csv(columns: Sequence[str], rows: Rows, decimals: int | None = None) -> bytes:
    return TableKind("table", columns, decimals).csv(rows).encode()


_SEALS = ".harness-report"


def write_folder(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """A file whose content is None is not part of this report, and must not pass for one."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HarnessError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    earlier: list[str] = []
    # With a damaged list of digests, every file counts as edited.
    with suppress(OSError, ValueError, TypeError):
        earlier = list(json.loads((folder / _SEALS).read_bytes()))
    kind = OutputKind("an unedited part of a report", lambda file: seal(file.read()) in earlier)
    for name, content in files.items():
        check_output(folder / name, kind)
        if content is None and (folder / name).exists():
            raise HarnessError(
                f"This report has nothing for {name}, and {folder} has an earlier report's. Give "
                "another --output, or remove that file."
            )
    seals = [seal(content) for content in files.values() if content is not None]
    _note(folder, [*earlier, *seals])  # first, so that an interruption leaves no file unsealed
    for name, content in files.items():
        if content is not None:
            with output_file(folder / name, kind) as file:
                file.write(content)
    _note(folder, seals)


def _note(folder: Path, seals: list[str]) -> None:
    with atomic_write(folder / _SEALS) as file:
        file.write(json.dumps(seals).encode())
