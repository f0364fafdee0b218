"""Draw the pictures of "How the methods work", by running each step on generated larvae.

python docs/tools/method_pictures.py      # needs the extra `networks`
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import harness
from harness import Images, vision
from harness.arrays import Array, Bytes, Floats, Ints
from harness.networks.loading import load_backbone, read_layers
from harness.networks.regime import Canvas, Variation
from harness.output import COLOURS
from harness.vision.specimens import Prepared

FOLDER = Path(__file__).parents[1] / "images"
_WORDS = 6


class Example:
    """One fold of three taxa, and a test image of the third."""

    def __init__(self, folder: Path) -> None:
        larvae = harness.write_synthetic(folder, taxa=3, specimens=45, images=135)
        benchmark = harness.load_benchmark("demo", data=larvae)
        self.train, test = harness.fold_views(benchmark, 0)
        rows = benchmark.scoring_order(benchmark.folds[0].test)
        shown = int(np.argmax(benchmark.samples.labels[rows] == 2))
        self.photograph = np.array(Image.open(benchmark.samples.items[rows[shown]].path))
        self.image = Prepared(test.pixels(shown), test.mask(shown))
        self.found, self.known = test.descriptors(shown), _all_descriptors(self.train)
        self.labels = np.repeat(self.train.labels, self.train.descriptor_counts())

    def show_patches(self, axes: Any, title: str, groups: Ints | None = None) -> None:
        """A dot at each patch's centre, in the colour of its group."""
        corner, size = self.image.box()
        pale = (self.image.pixels.mean(axis=2, keepdims=True) / 4 + 190).repeat(3, axis=2) / 255
        _show(axes, self.image.pixels if groups is None else pale, title)
        colours = "white" if groups is None else np.array(COLOURS)[groups]
        axes.scatter(
            *(corner + self.found.xy * size).T,
            3 if groups is None else 14,
            colours,
            marker="s",
            linewidths=0,
        )

    def class_bars(self, axes: Any, title: str, values: Array) -> None:
        axes.bar(self.train.classes, values, color=COLOURS)
        axes.set(title=title, yticks=[])


def preparing(example: Example, axes: Any) -> None:
    _show(axes[0], example.photograph, "1. The photograph")
    _show(axes[1], vision.segment(example.photograph), "2. The specimen's mask")
    example.show_patches(axes[2], "3. Turned level, with the patches' centres")


def bag_of_words(example: Example, axes: Any) -> None:
    words = vision.kmeans(vision.as_points(example.known), _WORDS, seed=0)
    nearest = vision.Codebook(words, 128).nearest(example.found, 1).ids
    example.show_patches(axes[0], "1. Each patch gets its nearest word", nearest[:, 0])
    axes[1].bar(range(1, _WORDS + 1), np.bincount(nearest[:, 0], minlength=_WORDS), color=COLOURS)
    axes[1].set(title="2. The words are counted", xlabel="Word", yticks=[])
    pooled = vision.average_pool(
        nearest, np.ones(nearest.shape), example.found.xy, width=_WORDS, pyramid=[2]
    )
    _cell_bars(axes[2], "3. And counted in each cell of a pyramid", pooled.reshape(4, -1))


def residuals(example: Example, axes: Any) -> None:
    project = vision.principal_axes(example.known.unit_vectors(), 2)
    known, own = project(example.known.unit_vectors()), project(example.found.unit_vectors())
    centres = vision.float_kmeans(known, _WORDS, seed=0)
    word = vision.nearest_centres(own, centres).argmax(axis=1)
    means = [(own[word == n] - centres[n]).mean(axis=0) for n in range(_WORDS)]
    axes[0].scatter(*known[::20].T, 2, "0.7")
    axes[1].scatter(*own.T, 5, np.array(COLOURS)[word])
    axes[2].quiver(*centres.T, *np.transpose(means), color=COLOURS)
    titles = "1. Words among the training descriptors", "2. One image's descriptors"
    for each, title in zip(axes, (*titles, "3. Their mean offset from each word"), strict=True):
        each.scatter(*centres.T, 50, COLOURS, edgecolors="black")
        each.set(
            title=title, xticks=[], yticks=[], xlim=axes[0].get_xlim(), ylim=axes[0].get_ylim()
        )


def nearest_neighbours(example: Example, axes: Any) -> None:
    known, own = (vision.as_points(d, location_weight=1) for d in (example.known, example.found))
    found = vision.build_index(known).search(own, 11)
    classes, saliencies = vision.class_saliency(found, example.labels)
    nearest = example.labels[found.ids[:, 0]]
    example.show_patches(axes[0], "1. The class of each patch's neighbour", nearest)
    votes = -vision.average_pool(classes, saliencies, example.found.xy, width=3, pyramid=[1, 2])
    example.class_bars(axes[1], "2. Local NBNN adds up the margins", votes[:3])
    _cell_bars(axes[2], "3. LDC averages them by cell, for an SVM", votes[3:].reshape(4, -1))


def evidence_trees(example: Example, axes: Any) -> None:
    def evidence_of(seed: int) -> Ints:
        given = example.known.values, example.labels, np.ones(len(example.labels), np.int32)
        tree = vision.grow_tree(*given, n_classes=3, seed=seed, candidates=8, min_leaf=20)
        return tree.row_evidence(example.found.values)

    evidence = np.array([evidence_of(seed) for seed in range(30)])
    example.show_patches(
        axes[0], "1. The commonest class in one tree's leaves", evidence[0].argmax(1)
    )
    example.show_patches(axes[1], "2. And in the leaves of 30 trees", evidence.sum(0).argmax(1))
    example.class_bars(axes[2], "3. The image's evidence, for the stacker", evidence.sum((0, 1)))


def networks(example: Example, axes: Any) -> None:
    size = np.array(example.image.pixels.shape[1::-1]) * 2 // 14 * 14
    shown = np.asarray(cv2.resize(example.image.pixels, size.tolist()), np.uint8)
    [layers] = read_layers(load_backbone("facebook/dinov2-small"), [shown], "cpu")
    tokens = layers.maps[-1].reshape(-1, layers.maps[-1].shape[2])
    colours = vision.principal_axes(tokens, 3)(tokens)
    colours = (colours - colours.min(axis=0)) / np.ptp(colours, axis=0)
    _show(axes[0], example.image.pixels, "The specimen")
    _show(axes[1], colours.reshape(*layers.maps[-1].shape[:2], 3), "probe: features, as colours")
    canvas, random = Canvas(96, 192, 0.7), np.random.default_rng(1)
    views = [
        canvas.show(example.image, Variation.drawn(random, turn=15, light=0.2, upends=True))
        for _ in range(4)
    ]
    sheet = np.vstack([np.hstack(views[:2]), np.hstack(views[2:])])
    _show(axes[2], sheet, "finetune: varied copies to train on")


def _all_descriptors(images: Images) -> "vision.Descriptors":
    return vision.Descriptors.join(images.descriptors(i) for i in range(len(images)))


def _show(axes: Any, pixels: Bytes | Array, title: str) -> None:
    axes.imshow(pixels, cmap="gray")
    axes.set_title(title)
    axes.set_axis_off()


def _cell_bars(axes: Any, title: str, by_cell: Floats) -> None:
    """A bar chart in each cell of a 2 x 2 grid."""
    axes.set_title(title)
    axes.set_axis_off()
    for cell, values in enumerate(by_cell):
        inset = axes.inset_axes([cell % 2 / 2, (1 - cell // 2) / 2, 0.5, 0.5])
        inset.bar(range(len(values)), values, color=COLOURS)
        inset.set(xticks=[], yticks=[], ylim=(0, 1.1 * by_cell.max()))


def _save(draw: Callable[[Example, Any], None], example: Example) -> None:
    figure, path = Figure((12, 2.9), layout="constrained"), FOLDER / draw.__name__.replace("_", "-")
    draw(example, figure.subplots(1, 3))
    figure.savefig(path := path.with_suffix(".png"), dpi=90)
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(
        path, optimize=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["HARNESS_HOME"] = home
        drawn = Example(Path(home, "larvae"))
        for step in (
            preparing,
            bag_of_words,
            residuals,
            nearest_neighbours,
            evidence_trees,
            networks,
        ):
            _save(step, drawn)
