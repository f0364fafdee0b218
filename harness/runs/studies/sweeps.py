"""The studies that sweep a setting: the dictionary's size, the detectors and the resolution."""

from statistics import median_low
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.arrays import Ints
from harness.errors import HarnessError
from harness.features.describing import on_grid
from harness.features.preparing import prepare
from harness.methods.building import make_recipe
from harness.methods.extraction import GRID, Extraction
from harness.methods.samples import Sample
from harness.output import COLOURS
from harness.parallel import core_count, thread_map
from harness.runs.studies.bench import (
    DICTIONARY_SIZES,
    Bench,
    Finding,
    Findings,
    curves,
    dots,
    scored,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def dictionary_study(bench: Bench) -> Findings:
    """The score against the size of the dictionary: Lin's Figures 4.3 and 4.4."""
    size = bench.size_parameter()
    rows = [
        {"method": bench.label(run, size), "words": run.spec.params[size], **scored(run)}
        for run in bench.run(None, **{size: DICTIONARY_SIZES})
    ]
    rows.sort(key=lambda row: (row["method"], row["words"]))
    note = "Each size is scored on the test images. To choose one, use `harness run --tune`."
    tables = {"Dictionary size": rows}
    return Findings(tables, lambda f: curves(f.subplots(), rows, "words", "method"), [note])


def detectors_study(bench: Bench) -> Findings:
    """Each detector alone, and all of them fused: Lin's Table 4.3."""
    names = [GRID, *(stage.name for stage in bench.registry.stages if stage.kind == "detector")]
    rows = []
    for run in bench.run(detectors=[*([name] for name in names), names]):
        used = run.spec.params["detectors"]
        shown = "all" if sorted(used) == sorted(names) else " + ".join(used)
        rows.append({"method": bench.label(run, "detectors"), "detectors": shown, **scored(run)})
    return Findings({"Detectors": rows}, lambda f: dots(f.subplots(), rows, "detectors", "method"))


_COMPARED_IMAGES = 100


def resolution_study(bench: Bench) -> Findings:
    """The same patches at each halving of the resolution: Lin's Figures 4.1 and 4.2, Table 4.4."""
    spec = bench.plan().runs[0]
    recipe = make_recipe(bench.registry, spec.method, spec.params | {"halvings": 0})
    full, native = recipe.extraction, median_low(bench.benchmark.samples.long_sides)
    levels = [halved for n in range(9) if (halved := _halved(full, n))]
    if len(levels) < 2:
        raise HarnessError(
            "These patches cannot be halved. Use the grid, with patches that are multiples of 8 "
            "and an even step: for example --set patches=[32] --set step=8."
        )
    side = min(full.frame or native, full.max_side or full.frame or native)
    rows = [
        {
            "method": bench.label(run, "halvings"),
            "resolution": side >> run.spec.params["halvings"],
            **scored(run),
        }
        for run in bench.run(halvings=list(range(len(levels))))
    ]
    distances: list[Finding] = [
        {"resolution": side >> halvings, "median distance": distance}
        for halvings, distance in enumerate(_median_distances(bench, levels))
    ]
    notes = [
        "Resolution is the long side in pixels. Distances are city-block, between the bytes of a "
        f"patch's upright SIFT there and at {side}, on up to {_COMPARED_IMAGES} images."
    ]
    if side > native:
        notes.append(f"The images are {native} pixels wide: above that, halving loses no detail.")

    def draw(figure: "Figure") -> None:
        figure.set_size_inches(11, 4.2)
        left, right = figure.subplots(1, 2)
        curves(left, rows, "resolution", "method")
        heights = [row["median distance"] or 0 for row in distances]
        right.bar([str(row["resolution"]) for row in distances], heights, color=COLOURS[0])
        right.set(xlabel="Resolution", ylabel="Median city-block distance")
        right.spines[["top", "right"]].set_visible(False)
        left.invert_xaxis()

    return Findings({"Resolution": rows, "Descriptor distances": distances}, draw, notes)


def _halved(full: Extraction, halvings: int) -> Extraction | None:
    values: dict[str, Any] = full.params | {"halvings": halvings}
    try:
        return Extraction(**values)
    except HarnessError:
        return None


def _median_distances(bench: Bench, levels: list[Extraction]) -> list[int | None]:
    samples = bench.benchmark.samples
    rows = np.unique(np.linspace(0, len(samples) - 1, _COMPARED_IMAGES).astype(int))

    def distances(sample: Sample) -> Ints:
        image = prepare(sample, levels[0])
        values = np.array([on_grid(image, level).values for level in levels], np.int16)
        return np.asarray(np.abs(values - values[0]).sum(axis=2))

    each = thread_map(distances, samples.at(rows), core_count(bench.resources.jobs))
    return [int(np.median(row)) if len(row) else None for row in np.hstack(list(each))]
