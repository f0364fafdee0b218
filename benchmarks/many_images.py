"""Time and memory at FIN-Benthic 2's size, and at a tenth of it: python -m benchmarks.many_images

The images are small generated larvae, so their accuracy means nothing and is not printed.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from benchmarks.processes import measured
from harness.data import synthetic

IMAGES, SPECIMENS, TAXA = 460_000, 9_631, 39
_SIZE = 64, 48
_PROTOCOL = ["--protocol", "whole-image"]  # `aligned` would enlarge each image to 320 px
SETTINGS = [*_PROTOCOL, "--set", "patches=[16]", "--set", "step=8", "--set", "min_contrast=0"]
_MEMORY_GB = "8"
_STEPS = ("llc", "ldc", "leaderboard", "predict", "check")


def main(
    folder: Annotated[Path, typer.Argument(help="Where the images and caches go: about 12 GB.")],
    shares: Annotated[list[int] | None, typer.Option("--share", help="10 is a tenth.")] = None,
    steps: Annotated[list[str] | None, typer.Option("--step", help=", ".join(_STEPS))] = None,
    jobs: int = os.cpu_count() or 1,
) -> None:
    """Each step runs in a process of its own. llc comes first, and so includes the extraction."""
    model = folder / "llc.model"
    if not model.exists():
        few = generated(folder, 200, jobs)
        train = "train", "--method", "llc", "--dataset", few, "--output", model
        measured(*train, *SETTINGS, home=folder / "home-200")
    print("| Images | Step | Wall, s | CPU, s | Peak memory, GB |\n" + "|---" * 5 + "|")
    for share in shares or (10, 1):
        images, home = generated(folder, share, jobs), folder / f"home-{share}"
        run = ["run", "--dataset", images, "--fold", 0, "--jobs", jobs, *SETTINGS]
        answers = ["--specimen", "folder", "--output", home / "answers.csv", "--jobs", jobs]
        commands: dict[str, list[object]] = {
            "llc": [*run, "--method", "llc"],
            "ldc": [*run, "--method", "ldc"],
            "leaderboard": ["leaderboard", "--format", "json"],
            "predict": ["predict", model, images, *answers],
            "check": ["data", "check", images, *_PROTOCOL, "--jobs", jobs],
        }
        for step in steps or _STEPS:
            wall, cpu, peak, _ = measured(*commands[step], home=home, HARNESS_MEMORY_GB=_MEMORY_GB)
            cells = f"{IMAGES // share:,} | {step} | {wall:.0f} | {cpu:.0f} | {peak / 1e9:.2f}"
            print(f"| {cells} |", flush=True)


def generated(folder: Path, share: int, jobs: int) -> Path:
    """A folder of <taxon>/<specimen>/<view>.jpg, which is made if it is not there."""
    root = folder / f"images-{share}"
    if not root.exists():
        staged, specimens = root.with_suffix(".partial"), max(SPECIMENS // share, 6 * TAXA)
        write = partial(_write_specimen, staged, IMAGES // share, specimens)
        with ProcessPoolExecutor(jobs) as pool:
            list(pool.map(write, range(specimens), chunksize=20))
        staged.rename(root)
    return root


def _write_specimen(root: Path, images: int, specimens: int, number: int) -> None:
    """Simpler views than those of `harness data synth`, which would take an hour to draw."""
    cv2.setNumThreads(1)
    taxon, random = synthetic.make_taxon(number % TAXA, 0), np.random.default_rng(number)
    skin = cv2.resize(
        synthetic.draw_specimen(taxon, random), (56, 28), interpolation=cv2.INTER_AREA
    )
    place = root / taxon.name / f"specimen-{number}"
    place.mkdir(parents=True, exist_ok=True)
    for view in range(images // specimens + (number < images % specimens)):
        pose = cv2.getRotationMatrix2D((28, 14), random.uniform(0, 360), random.uniform(0.85, 1))
        pose[:, 2] = pose[:, 2] + (random.uniform(0.46, 0.54, 2) * _SIZE - (28, 14))
        placed = cv2.warpAffine(skin, pose, _SIZE)
        picture = placed[..., :3] + (1 - placed[..., 3:]) * np.array([0.31, 0.53, 0.94], "f4")
        noise = random.standard_normal((*_SIZE[::-1], 1), np.float32) * 0.012
        pixels = np.clip((picture + noise)[..., ::-1] * 255, 0, 255).astype(np.uint8)
        cv2.imwrite(str(place / f"{view}.jpg"), pixels)


if __name__ == "__main__":
    typer.run(main)
