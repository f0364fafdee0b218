"""What a model calls unknown: python -m benchmarks.novelty DATASET METHOD [--data FOLDER]

Each group of taxa is left out of fold 0's training images in turn. The model then sees fold 0's
test images, and pictures of things that are no insect.
"""

import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import typer
from PIL import Image

import harness
from harness import Benchmark, locations, vision
from harness.arrays import Bytes
from harness.data.folds import SpecimenFolds
from harness.data.imaging.reading import read_image

_OF_EACH_KIND = 100


def main(
    dataset: str, method: str, data: Path | None = None, groups: int = 3, jobs: int | None = None
) -> None:
    warnings.simplefilter("ignore", harness.HarnessWarning)
    benchmark = harness.load_benchmark(dataset, data=data)
    labels, train = benchmark.samples.labels, benchmark.folds[0].train
    flagged: dict[str, list[bool]] = defaultdict(list)
    novelty: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_other_things(benchmark, folder / "things")
        _write_test_list(benchmark, folder / "test.csv")
        for group in range(groups):
            side = benchmark.derived(train[labels[train] % groups != group], SpecimenFolds(3))
            model = harness.train(method, side, folder / "model", jobs=jobs)
            for row in harness.predict(model.path, folder / "test.csv", jobs=jobs):
                kind = "trained taxa" if row.columns["truth"] in model.classes else "untrained taxa"
                flagged[kind].append(row.status == "unknown")
                novelty[kind].append(row.novelty or 0.0)
            for row in harness.predict(model.path, folder / "things", specimen="image", jobs=jobs):
                flagged[row.sample].append(row.status in ("unknown", "error"))
    for kind, own in flagged.items():
        print(f"{dataset}, {method}: {kind}: {np.mean(own):.1%} of {len(own)} flagged")
    reached = np.mean(novelty["untrained taxa"] > np.quantile(novelty["trained taxa"], 0.9))
    print(f"  a limit that flags just 10% of the trained taxa flags {reached:.1%} of the untrained")


def _write_test_list(benchmark: Benchmark, file: Path) -> None:
    items = [benchmark.samples.items[row] for row in benchmark.folds[0].test]
    rows = [f"{each.path},{each.mask or ''},{each.specimen},{each.label}" for each in items]
    file.write_text("\n".join(["path,mask,specimen,truth", *rows]), "utf-8")


def _write_other_things(benchmark: Benchmark, folder: Path) -> None:
    """No real debris is at hand, so scraps of flower photographs are laid on emptied frames."""
    rng = np.random.default_rng(0)

    def some(paths: list[Path]) -> list[Bytes]:
        chosen = rng.choice(len(paths), _OF_EACH_KIND, replace=False)
        return [read_image(paths[n], max_side=320) for n in chosen]

    objects, flowers = (
        some(sorted((locations.data_folder() / name).rglob("*.jpg")))
        for name in ("caltech101", "flowers17")
    )
    empty = list(
        map(_emptied, some([benchmark.samples.items[n].path for n in benchmark.folds[0].test]))
    )
    debris = [_with_scrap(*pair, rng) for pair in zip(empty, flowers, strict=True)]
    kinds = {"objects": objects, "flowers": flowers, "empty frames": empty, "made debris": debris}
    for kind, pictures in kinds.items():
        (folder / kind).mkdir(parents=True)
        for number, pixels in enumerate(pictures):
            Image.fromarray(pixels).save(folder / kind / f"{number}.png")


def _emptied(pixels: Bytes) -> Bytes:
    mask, reach = vision.segment(pixels), max(3, pixels.shape[1] // 12)
    if mask is None:
        return pixels
    hole = cv2.dilate(mask.astype(np.uint8), np.ones((reach, reach), np.uint8))
    return np.asarray(cv2.inpaint(pixels, hole, 3, cv2.INPAINT_TELEA), np.uint8)


def _with_scrap(frame: Bytes, photograph: Bytes, rng: np.random.Generator) -> Bytes:
    """A ragged, brown piece of about a specimen's size."""
    size = np.array(frame.shape[1::-1])
    angles, reach = np.linspace(0, 2 * np.pi, 12, endpoint=False), rng.uniform(0.4, 1, (12, 1))
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * reach * rng.uniform(0.1, 0.4, 2)
    scrap = np.zeros(frame.shape[:2], np.uint8)
    cv2.fillPoly(scrap, [((0.5 + outline) * size).astype(np.int32)], 255)
    grey = cv2.resize(photograph, size.tolist()).mean(axis=2, keepdims=True)
    cover = cv2.GaussianBlur(scrap, (3, 3), 0)[..., None] / 255
    return np.asarray(cover * grey * [0.9, 0.7, 0.4] + (1 - cover) * frame, np.uint8)


if __name__ == "__main__":
    typer.run(main)
