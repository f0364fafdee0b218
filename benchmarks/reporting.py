"""A report of 10,000 samples beside one of 1,000: python -m benchmarks.reporting

The answers are made up: ten specimens in each sample, from a model of 50 classes.
"""

import tempfile
from pathlib import Path

import numpy as np
import typer
from scipy import special

from benchmarks.processes import measured
from harness.arrays import Floats, Ints
from harness.models.prediction_files import Companion

_SIZES, _EACH, _CLASSES = (1000, 10_000), 10, 50


def main() -> None:
    figures = []
    for size in _SIZES:
        with tempfile.TemporaryDirectory() as folder:
            table = _write_batch(Path(folder), size)
            command = "report", table, "--output", Path(folder, "report")
            seconds, _, peak, _ = measured(*command, home=Path(folder, "home"))
        figures.append(np.array([seconds, peak]))
        print(f"{size} samples, {size * _EACH} specimens: {seconds:.0f} s, {peak / 1e6:.0f} MB")
    print("Ratios of time and memory: {:.1f} and {:.1f}".format(*figures[1] / figures[0]))


def _write_batch(folder: Path, size: int) -> Path:
    rng, classes = np.random.default_rng(0), [f"taxon{n:02}" for n in range(_CLASSES)]

    def classified(labels: Ints) -> Floats:
        signals = 4 * np.eye(_CLASSES)[labels] + rng.normal(size=(len(labels), _CLASSES))
        return np.asarray(special.softmax(4 * signals, axis=1), np.float32)

    known = rng.integers(_CLASSES, size=3000)
    shares = classified(rng.integers(_CLASSES, size=size * _EACH))
    specimens = [
        {"sample": f"S{n // _EACH}", "specimen": str(n), "label": classes[best], "status": "ok"}
        for n, best in enumerate(shares.argmax(axis=1))
    ]
    lines = [f"{','.join(own.values())},2024-05-14\n" for own in specimens]
    (table := folder / "names.csv").write_text(
        "".join(["sample,specimen,label,status,date\n", *lines])
    )
    views = [
        {"views": [{"path": f"{n}.jpg", "mask": None, "levels": None}]} for n in range(len(lines))
    ]
    validation = {"id": "0", "dataset": "made up", "copy": "synthetic", "n_specimens": len(known)}
    model = {
        "model": "a.model",
        "method": "none",
        "classes": classes,
        "target_precision": None,
        "unknown_share": None,
        "validation": validation | {"specimen_accuracy": None, "image_accuracy": None},
    }
    companion = Companion(
        *((".", "."), [{**a, **b} for a, b in zip(specimens, views, strict=True)], shares, model),
        *({"labels": known, "shares": classified(known)}, {}, {}, {}),
    )
    table.with_suffix(".details").write_bytes(companion.content())
    return table


if __name__ == "__main__":
    typer.run(main)
