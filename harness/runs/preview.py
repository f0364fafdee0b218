"""`harness data preview`: a contact sheet of masks, poses and regions."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.data.contents import read_sample
from harness.data.loading import Benchmark
from harness.errors import HarnessError, plugin_code
from harness.features.describing import as_given, detect, on_grid
from harness.features.preparing import (
    FLAWS,
    Preparer,
    framed,
    prepare,
    specimen_mask,
)
from harness.methods.building import describe_by
from harness.methods.extraction import Detector, Extraction
from harness.methods.registry import Registry
from harness.methods.samples import Sample, Samples
from harness.methods.workspace import Workspace
from harness.output import check_figure_path, save_figure
from harness.parallel import core_count
from harness.runs.settings import Settings, descriptor_values, parse_settings
from harness.vision.descriptors import Descriptors
from harness.vision.specimens import Prepared

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_DRAWN = 150
_BATCH = 256
_DISH_SIDE = 1400
_INK, _ALARM, _FOUND = "#ffe600", "#c00000", "#1558c0"


def preview(
    benchmark: Benchmark,
    path: Path | str,
    *,
    count: int = 8,
    settings: Settings = (),
    registry: Registry | None = None,
) -> None:
    """Draw a contact sheet: the doubtful cut-outs first, and then the classes in turn.

    Where those animals are in dishes, the dishes are drawn above them.

    Args:
        benchmark: from `load_benchmark`.
        path: the PNG, PDF or SVG file to write.
        count: the number of images, a row each.
        settings: descriptor settings. Unless they name detectors, every detector is shown.
        registry: has the detectors. The default is the installed plugins.
    """
    check_figure_path(Path(path))
    if not 1 <= count <= 64:
        raise HarnessError("--count must be from 1 to 64.")
    registry = registry or Registry()
    given = descriptor_values(parse_settings(settings), registry)
    values = benchmark.extraction.params | given
    extraction, detectors = describe_by(registry, values)
    if "detectors" not in given:
        every = [each.name for each in [*detectors, *registry.detectors()]]
        detectors = registry.detectors(every, values)
    samples = benchmark.samples
    doubtful = _doubtful_rows(samples, extraction, count)
    rows = list(dict.fromkeys([*doubtful, *_classes_in_turn(samples)]))[:count]

    dishes = list(dict.fromkeys(each.path for each in samples.at(rows) if each.outline))

    def draw(figure: "Figure") -> None:
        width, dish_rows = 2.6 * (len(detectors) + 2), -(-len(dishes) // 2)
        heights = [0.4 * width * dish_rows, 2 * len(rows)]
        figure.set_size_inches(width, sum(heights) + 0.4)
        sheet: Any = figure
        if dishes:
            above, sheet = sheet.subfigures(2, height_ratios=heights)
            for place, dish in enumerate(dishes, 1):
                animals = [each for each in samples.items if each.path == dish]
                _draw_dish(above.add_subplot(dish_rows, 2, place), animals)
        grid = sheet.subplots(len(rows), len(detectors) + 2, squeeze=False)
        for cells, sample in zip(grid, samples.at(rows), strict=True):
            _draw_row(cells, sample, extraction, detectors)

    title = f"{benchmark.dataset} ({benchmark.copy}), protocol {benchmark.protocol.name}"
    save_figure(draw, f"{title}. At most {_MOST_DRAWN} regions of each kind are drawn.", Path(path))


def _doubtful_rows(samples: Samples, extraction: Extraction, count: int) -> list[int]:
    """Images are segmented, through the cache, until `count` doubtful ones are found."""
    doubtful = [row for row, s in enumerate(samples.items) if s.outline and s.outline.doubt]
    preparer = Preparer(extraction, Workspace(threads=core_count()))
    for start in range(0, len(samples), _BATCH):
        rows = range(len(samples))[start : start + _BATCH]
        flaws = preparer.flaws(samples.at(rows))
        doubtful += [row for row in rows if samples.items[row] in flaws]
        if len(doubtful) >= count:
            break
    return doubtful


def _classes_in_turn(samples: Samples) -> list[int]:
    """The first view of each specimen."""
    first_views = np.unique(samples.specimens, return_index=True)[1]
    labels = samples.labels[first_views]
    turn = [np.count_nonzero(labels[:n] == label) for n, label in enumerate(labels)]
    return list(first_views[np.lexsort((labels, turn))].tolist())


def _draw_dish(axes: "Axes", animals: list[Sample]) -> None:
    """Each animal with its outline and its number."""
    from harness.data.imaging.outlines import polygon  # OpenCV is slow to import

    dish = replace(animals[0], region=None, outline=None)
    axes.imshow(read_sample(dish, max_side=_DISH_SIDE), extent=(0, *dish.size, 0))
    axes.set_title(f"{dish.lot}: {len(animals)} animals", fontsize=10)
    axes.axis("off")
    for animal in animals:
        assert animal.region and animal.outline
        colour = _ALARM if animal.outline.doubt else _FOUND
        for piece in (pieces := polygon(animal.region, animal.outline)):
            axes.fill(*piece.T, fill=False, edgecolor=colour, linewidth=0.7)
        number = str(animal.specimen).rpartition("#")[2]
        x, y = min(np.concatenate(pieces).tolist(), key=lambda corner: corner[1])
        axes.text(x, y, number, color=colour, fontsize=7, ha="center", va="bottom", clip_on=True)


def _draw_row(
    cells: Any, sample: Sample, extraction: Extraction, detectors: list[Detector]
) -> None:
    pixels = framed(sample, extraction)
    image = prepare(sample, extraction)
    name = str(sample.specimen).rpartition("/")[2]
    _show(
        cells[0],
        pixels,
        f"{sample.label}: {name[-24:] if sample.outline else sample.path.stem[:24]}",
    )
    mask, flaw = None, None
    if extraction.subject != "image":
        mask, flaw = specimen_mask(sample, pixels, extraction)
    if mask is not None:
        cells[0].contour(mask, [0.5], colors=_INK, linewidths=0.8)
    _show(cells[1], image.pixels, "as methods see it")
    if doubt := FLAWS[flaw].brief if flaw else sample.outline and sample.outline.doubt:
        cells[1].set_title(f"Doubtful: {doubt}", fontsize=8, color=_ALARM)
    for axes, detector in zip(cells[2:], detectors, strict=True):
        if detector.stage:
            with plugin_code(f"The detector {detector.name}"):
                found = detect(image, detector)
        else:
            found = as_given(sample, detector) if detector.is_given else on_grid(image, extraction)
        _show(axes, image.pixels, f"{detector.name}: {len(found)}")
        if isinstance(found, Descriptors):
            axes.scatter(*_in_pixels(found, image).T, s=1, c=_INK, linewidths=0)
            continue
        drawn = found[np.random.default_rng(0).permutation(len(found))[:_MOST_DRAWN]]
        angles = np.linspace(0, 2 * np.pi, 33)
        outlines = (
            drawn.shapes @ np.array([np.cos(angles), np.sin(angles)]) + drawn.centres[..., None]
        )
        axes.plot(outlines[:, 0].T, outlines[:, 1].T, color=_INK, linewidth=0.4)


def _show(axes: "Axes", pixels: Any, title: str) -> None:
    axes.imshow(pixels)
    axes.set_title(title, fontsize=8)
    axes.autoscale(False)
    axes.axis("off")


def _in_pixels(found: Descriptors, image: Prepared) -> Any:
    corner, size = image.box()
    return found.xy * size + corner - 0.5
