"""Finding, naming and measuring the animals in dishes: python -m benchmarks.dishes --help"""

import csv
import os
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import typer
from PIL import Image

import harness
from benchmarks.processes import measured
from harness import Identification, Sample, locations, vision
from harness.arrays import Array, Bytes, Floats
from harness.data import synthetic
from harness.data.contents import check_samples, read_sample
from harness.data.dishes import DISH, Finder, search_dishes
from harness.data.imaging.outlines import unpacked_mask
from harness.data.synthetic_dishes import curled, draw_dish
from harness.state.cache import MemoryCache

app = typer.Typer(no_args_is_help=True)
_PER_DISH, _NEAR = 40, 6
_CURLS = {"straight": 0, "a quarter of a circle": 0.25, "half": 0.5, "two thirds": 2 / 3}


@app.command()
def real() -> None:
    """The photographs in $HARNESS_DATA/dishes, against the points in its points.csv."""
    folder = locations.data_folder() / "dishes"
    points = list(csv.DictReader((folder / "points.csv").read_text("utf-8").splitlines()))
    print("| Dish | Animals | Found once | Other rows | Rows with a doubt |\n" + "|---" * 5 + "|")
    for name in dict.fromkeys(point["file"] for point in points):
        found, own = _animals([folder / name]), [p for p in points if p["file"] == name]
        is_on = np.array([[_covers(a, int(p["x"]), int(p["y"])) for a in found] for p in own])
        sure = is_on[[point["kind"] == "animal" for point in own]]
        once = (sure.sum(axis=1) == 1) & (sure[:, sure.sum(axis=0) > 1].sum(axis=1) == 0)
        doubts = sum(bool(each.outline and each.outline.doubt) for each in found)
        print(
            f"| `{name}` | {len(sure)} | {once.sum()} | {(~is_on.any(axis=0)).sum()} | {doubts} |"
        )


@app.command()
def made(model: Path | None = None, method: str = "llc", touching: float = 0.1) -> None:
    """Dishes of the cut-outs of finbenthic29's first test fold, one view of each specimen.

    A model is trained on that fold's training photographs, unless such a one is given.
    `touching` is the share of the animals that are pushed against another.
    """
    warnings.simplefilter("ignore", harness.HarnessWarning)
    benchmark, random = harness.load_benchmark("finbenthic29"), np.random.default_rng(0)
    rows = benchmark.folds[0].test
    rows = random.permutation(rows[np.unique(benchmark.samples.specimens[rows], True)[1]])
    tested = benchmark.samples.at(rows[: len(rows) // _PER_DISH * _PER_DISH])
    with tempfile.TemporaryDirectory() as home:
        folder, file = Path(home, "dishes"), model or Path(home, "model")
        if not model:
            harness.train(method, harness.training_side(benchmark, 0), file)
        alone = harness.load_model(file).predict([sample.path for sample in tested])
        placed = _write_dishes(folder, [read_sample(sample) for sample in tested], random, touching)
        named = harness.predict(file, folder, specimen=DISH)
    outcomes, in_dishes = Counter[str](), list[Identification | None]()
    for path, animals in placed.items():
        in_dishes += _matched(animals, [row for row in named if row.path == path], outcomes)
    for outcome, count in outcomes.most_common():
        print(f"{outcome}: {count}, or {count / len(tested):.1%} of {len(tested)}")
    both = [own for own in zip(tested, alone, in_dishes, strict=True) if own[2]]
    for place, where in ((1, "alone"), (2, "in a dish")):
        answers = [
            (own[0].label, row) for own in both if isinstance(row := own[place], Identification)
        ]
        right = np.array([label == row.label for label, row in answers])
        sure = np.array([row.status == "ok" for _, row in answers])
        print(f"{where}: {right.mean():.1%} right; {sure.mean():.1%} ok, and of those", end=" ")
        print(f"{right[sure].mean():.1%} right" if sure.any() else "none")
    errors = [(d.length_px or 0) / a.length_px - 1 for _, a, d in both if d and a.length_px]
    print(f"length in a dish against alone: a median difference of {np.median(np.abs(errors)):.1%}")


@app.command()
def lengths() -> None:
    """Drawn larvae of known length and curl in a dish, and the two views of real specimens."""
    random = np.random.default_rng(0)
    print("| Curl | Median error | Nine in ten are within |\n|---|---|---|")
    for name, curl in _CURLS.items():
        errors = []
        for _ in range(4):
            known = random.uniform(50, 200, 20)
            cut_outs = [_larva(length, curl, random) for length in known]
            pixels, drawn = draw_dish(cut_outs, (2400, 1800), random)
            with tempfile.TemporaryDirectory() as folder:
                Image.fromarray(pixels).save(path := Path(folder, "dish.jpg"), quality=92)
                found = _animals([path])
            for length, own in zip(known, drawn, strict=True):
                if outline := found[int(_overlaps(own, found).argmax())].outline:
                    errors.append(abs(outline.length / length - 1))
        print(f"| {name.capitalize()} | {np.median(errors):.1%} | {np.quantile(errors, 0.9):.1%} |")
    samples = harness.load_benchmark("finbenthic29").samples
    pairs = np.flatnonzero(np.diff(samples.specimens) == 0)[::3]
    masks = (vision.segment(read_sample(s)) for row in pairs for s in samples.at([row, row + 1]))
    both = np.reshape(list(map(vision.body_length, masks)), (-1, 2))
    gaps = np.ptp(both, axis=1) / both.mean(axis=1).clip(1)
    print(
        f"Two views of {len(both)} specimens differ by a median of {np.median(gaps):.1%}, and "
        f"{np.mean(gaps < 0.1):.0%} by under a tenth."
    )


@app.command()
def speed(animals: int = 50) -> None:
    """A 24-megapixel dish beside decoding it, on one thread; and the memory for more dishes."""
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as home:
        os.environ["HARNESS_HOME"] = home
        drawn = harness.write_synthetic(
            Path(home, "one"), taxa=3, specimens=animals, size=(6000, 4000), dishes=1, mixed=True
        )
        [photo], decoding, handling = drawn.glob("*.jpg"), [], []
        content = photo.read_bytes()
        for turn in range(6):
            # Bytes after a JPEG's end make it another file, of which nothing is remembered.
            (dish := Path(home, f"{turn}.jpg")).write_bytes(content + bytes(turn))
            start = time.process_time()
            np.asarray(Image.open(dish).convert("RGB"))
            decoding.append(time.process_time() - start)
            frames = [read_sample(each, frame=320) for each in _animals([dish])]
            handling.append(time.process_time() - start - decoding[-1])
        print(
            f"Checking, finding, measuring and cutting out {len(frames)} animals: "
            f"{min(handling):.2f} s, or {min(handling) / min(decoding):.1f} times the "
            f"{min(decoding):.2f} s of decoding."
        )
        larvae = harness.write_synthetic(Path(home, "larvae"), taxa=3, specimens=18, images=18)
        harness.train("llc", larvae, model := Path(home, "model"), settings={"words": 32})
        for count in (10, 40, 160):
            (batch := Path(home, f"batch-{count}")).mkdir()
            for number in range(count):
                (batch / f"{number}.jpg").write_bytes(content + bytes(10 * count + number))
            command = "predict", model, batch, "--specimen", DISH, "--output", f"{batch}.csv"
            peak = measured(*command, home=Path(home, "home")).peak_bytes
            print(f"`predict` on {count} such dishes: {peak / 1e6:.0f} MB")


def _animals(paths: Sequence[Path]) -> list[Sample]:
    workspace, root = harness.Workspace(MemoryCache()), paths[0].parent
    dishes = check_samples(list(map(Sample, paths)), root, workspace).samples
    finder = Finder.for_rule(DISH, None, _REGISTRY)
    assert finder
    return search_dishes(dishes, finder, root, workspace).animals


def _mask(animal: Sample) -> Array:
    assert animal.outline and animal.region
    return cv2.resize(unpacked_mask(animal.outline.mask), animal.region[2:]) > 127


def _covers(animal: Sample, x: int, y: int) -> bool:
    spot = vision.Animal(np.ones((2 * _NEAR, 2 * _NEAR), np.bool_), x - _NEAR, y - _NEAR)
    return bool(_overlaps(spot, [animal])[0])


def _overlaps(drawn: "vision.Animal", found: Sequence[Sample]) -> Array:
    """How many pixels of a drawn animal each found one covers."""
    points, counts = np.argwhere(drawn.mask)[:, ::-1] + (drawn.x, drawn.y), []
    for each in found:
        assert each.region
        own = points - each.region[:2]
        own = own[((own >= 0) & (own < each.region[2:])).all(axis=1)]
        counts.append(_mask(each)[own[:, 1], own[:, 0]].sum() if len(own) else 0)
    return np.array(counts)


def _matched(
    drawn: Sequence["vision.Animal"], rows: Sequence[Identification], outcomes: Counter[str]
) -> list[Identification | None]:
    """Each drawn animal's row, if it has just one and that is its own."""
    overlaps = np.array([_overlaps(each, [row.views[0] for row in rows]) for each in drawn])
    best, owners = overlaps.argmax(axis=1), np.where(overlaps.any(axis=0), overlaps.argmax(0), -1)
    outcomes["other rows"] += int((owners < 0).sum())
    matched: list[Identification | None] = []
    for number, row in enumerate(rows[place] for place in best):
        doubt = "with a doubt" if "Doubtful outline" in row.note else "with no doubt"
        if not overlaps[number].any():
            outcome = "missed"
        elif (overlaps.any(axis=1) & (best == best[number])).sum() > 1:
            outcome = f"in one row with another, {doubt}"
        else:
            outcome = (
                f"{'in several rows' if (owners == number).sum() > 1 else 'found once'}, {doubt}"
            )
        outcomes[outcome] += 1
        matched.append(row if outcome.startswith("found once") else None)
    return matched


def _write_dishes(
    folder: Path, photos: Sequence[Bytes], random: np.random.Generator, touching: float
) -> dict[str, list["vision.Animal"]]:
    """At their own size, on a floor of their usual colour."""
    folder.mkdir()
    floor = np.median([photo[:8].mean(axis=(0, 1)) for photo in photos], axis=0) / 255
    placed = {}
    for start in range(0, len(photos), _PER_DISH):
        cut_outs = list(map(_cut_out, photos[start : start + _PER_DISH]))
        dish = draw_dish(cut_outs, (3200, 3000), random, floor=floor.tolist(), touching=touching)
        Image.fromarray(dish.pixels).save(folder / f"{start}.jpg", quality=92)
        placed[f"{start}.jpg"] = dish.animals
    return placed


def _cut_out(photo: Bytes) -> Floats:
    near = cv2.dilate(vision.segment(photo).astype(np.uint8), np.ones((9, 9), np.uint8))
    opacity = (vision.matte(photo) * near)[..., None]
    return np.dstack([photo / np.float32(255) * opacity, opacity])


def _larva(length: float, curl: float, random: np.random.Generator) -> Array:
    """`curl` is the share of a circle that its body makes."""
    skin = synthetic.draw_specimen(synthetic.make_taxon(int(random.integers(60)), 0), random)
    turn = 2 * np.pi * curl * skin.shape[1] / synthetic.BODY_LENGTH
    return curled(skin, turn, length / synthetic.BODY_LENGTH)


_REGISTRY = harness.Registry()

if __name__ == "__main__":
    app()
