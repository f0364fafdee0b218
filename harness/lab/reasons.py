"""Maps of the parts of an animal that spoke for each name, to lay over its picture."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from harness.arrays import Floats
from harness.data.contents import check_samples
from harness.digests import file_sha256
from harness.errors import HarnessError
from harness.lab.predictions import Predictions, as_read
from harness.methods.registry import Registry
from harness.methods.samples import Sample
from harness.methods.workspace import Workspace
from harness.models.model import Model, load_model
from harness.parallel import spans
from harness.state.cache import MemoryCache

MOST_MAPPED = 1000
"""Pictures on a page. Each takes about as long as identifying it did."""
_TOGETHER = 32
_SIDE = 64
_REACH = 0.045  # of a part, as a share of the animal's size
_COLOUR = 255, 0, 200  # no animal or dish has it


def model_of(read: Predictions, file: Path | None, registry: Registry) -> Model | None:
    """The one that wrote the table: in `file`, or else where it was then, or beside the table."""
    digest = read.companion.model_digest if read.companion else ""
    if file:
        model = load_model(file, registry=registry)
        if model.fitted.digest != digest:
            raise HarnessError(
                f"{read.path.name} and its .details file do not say that {file.name} wrote them. "
                "Give the model that did, or leave out --model."
            )
        return model
    if read.companion and digest:
        then = Path(read.companion.model["model"])
        for path in filter(Path.is_file, (then, read.path.with_name(then.name))):
            if file_sha256(path) == digest:
                return load_model(path, registry=registry)
    return None


def reason_maps(
    model: Model, wanted: Sequence[tuple[Sample, Sequence[str]]], root: Path, outer: Workspace
) -> dict[Sample, list[bytes]]:
    """For each view and its candidate names, a PNG file for each name. It is empty if unknown.

    A method that cannot say gives none at all.
    """
    classes, maps = [as_read(name) for name in model.classes], dict[Sample, list[bytes]]()
    wanted = sorted(wanted[:MOST_MAPPED], key=lambda pair: pair[0].path)  # a dish is decoded once
    for span in spans(len(wanted), _TOGETHER):
        outer.report("reasons", span.start, len(wanted))
        names, workspace = dict(wanted[span]), Workspace(MemoryCache(), threads=outer.threads)
        views = list(_readable(list(names), root, workspace))
        found = model.fitted.local_scores(views, len(classes), workspace)
        if views and not any(found):
            break
        for view, own in zip(views, found, strict=True):
            columns = [classes.index(name) if name in classes else None for name in names[view]]
            maps[view] = _maps(*own, columns, view.size) if own and len(own[0]) else []
    outer.report("reasons", len(wanted), len(wanted))
    return maps


def _readable(views: list[Sample], root: Path, workspace: Workspace) -> Iterator[Sample]:
    """With their sizes, and on the scale that the model read them on."""
    levels = {view.path: view.levels for view in views}
    for view in check_samples(views, root, workspace, decode=False).samples:
        own = view.fingerprints[view.path]._replace(levels=levels[view.path])
        yield replace(view, fingerprints={**view.fingerprints, view.path: own})


def _maps(
    places: Floats, scores: Floats, columns: Sequence[int | None], size: tuple[int, int]
) -> list[bytes]:
    """Look-alikes share most of their evidence, so each is set against the other candidates."""
    known = [column for column in columns if column is not None]
    if not known:
        return []
    rivals = scores[:, known] if known[1:] else scores
    shape = np.maximum(np.multiply(size, _SIDE / max(size)).round(), 1)
    centres, axes = places * shape, (np.arange(side) + 0.5 for side in shape)
    reach = max(_REACH * np.ptp(centres, axis=0).max(), 0.8, _spacing(centres) / 2)
    across, down = (
        np.exp(-0.5 * ((axis[:, None] - own) / reach) ** 2)
        for axis, own in zip(axes, centres.T, strict=True)
    )
    leads = scores[:, known] - rivals.mean(axis=1, keepdims=True)
    heats = [(down * lead) @ across.T for lead in leads.T]
    strongest = max(float(np.max(heats)), 1e-30)
    by_column = {c: _png(heat / strongest) for c, heat in zip(known, heats, strict=True)}
    return [b"" if column is None else by_column[column] for column in columns]


def _spacing(centres: Floats) -> float:
    return float(np.sqrt(np.ptp(centres, axis=0).prod() / len(centres)))


def _png(heat: Floats) -> bytes:
    """One colour, in 16 opacities."""
    image, file = Image.fromarray((heat.clip(0, 1) * 15).round().astype(np.uint8)), io.BytesIO()
    image.putpalette(_COLOUR * 16)
    image.save(file, "PNG", transparency=bytes(range(0, 16 * 13, 13)))
    return file.getvalue()
