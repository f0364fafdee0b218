"""The pictures of training specimens that a model carries, and finding those like a new one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.arrays import Array, Bytes, Floats, Ints
from harness.data.contents import jpeg
from harness.methods.samples import Samples
from harness.methods.workspace import Workspace
from harness.models.calibration import HeldOut
from harness.models.identification import Identification

USUAL_EXAMPLES = 100
SHOWN = 3
_SIDE = 256


def example_rows(samples: Samples, held_out: HeldOut, count: int) -> dict[str, Ints]:
    """A view of up to `count` specimens of each class, from the clearest to the hardest."""
    first, rows = np.unique(samples.specimens, return_index=True)[1], {}
    sureness = np.zeros(len(first))
    sureness[held_out.specimens] = held_out.shares[np.arange(len(held_out.labels)), held_out.labels]
    for label, name in enumerate(samples.classes if count else ()):
        own = np.flatnonzero(samples.labels[first] == label)
        ranked = first[own[np.argsort(-sureness[own], kind="stable")]]
        step = max(len(ranked) / count, 1) if count > SHOWN else 1
        rows[name] = ranked[(np.arange(min(count, len(ranked))) * step).astype(int)]
    return rows


def example_pictures(
    samples: Samples, rows: Mapping[str, Ints], workspace: Workspace
) -> dict[str, list[Bytes]]:
    """JPEG files. They are made in the samples' order, which keeps a dish's animals together."""
    wanted = sorted(row for own in rows.values() for row in own.tolist())
    made = workspace.map("examples", lambda sample: jpeg(sample, _SIDE), samples.at(wanted))
    by_row = dict(zip(wanted, made, strict=True))
    return {name: [by_row[row] for row in own.tolist()] for name, own in rows.items()}


def with_likes(row: Identification, views: Floats, points: Mapping[str, Array]) -> Identification:
    """With the examples of each candidate that lie nearest to one of its `views`, a row each."""

    def nearest(examples: Array) -> list[int]:
        distances = np.square(examples.astype(np.float32)[:, None] - views).sum(axis=2).min(axis=1)
        return list(np.argsort(distances, kind="stable")[:SHOWN].tolist())

    names = (name for name in (row.label, row.second, row.third) if name in points)
    return replace(row, likes={name: nearest(points[name]) for name in names})


def needed_examples(
    examples: Mapping[str, Sequence[Bytes]], likes: Sequence[Mapping[str, Sequence[int]]]
) -> dict[str, list[Bytes]]:
    """With an empty file for each that is like nothing, except for each class's first few."""
    used = {(name, n) for own in likes for name, numbers in own.items() for n in numbers}
    return {
        name: [file if n < SHOWN or (name, n) in used else file[:0] for n, file in enumerate(own)]
        for name, own in examples.items()
    }
