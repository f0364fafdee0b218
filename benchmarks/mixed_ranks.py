"""Training on mixed ranks: python -m benchmarks.mixed_ranks DATASET METHOD CLASS CLASS...

The classes are taken for the genera of one family. In the first fold's training images, most of
their specimens are labelled only with the family. In a second trial, all those of the last are.
Each model names that fold's test specimens.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import typer

import harness
from harness.models.labels import relabelled
from harness.runs.resources import Resources

_FAMILY, _SHARE = "Examplidae", 0.6


def main(dataset: str, method: str, genera: list[str], data: Path | None = None) -> None:
    warnings.simplefilter("ignore", harness.HarnessWarning)
    whole = harness.load_benchmark(dataset, data=data)
    side, rows = harness.training_side(whole, 0), whole.folds[0].test
    _, first, specimens = np.unique(whole.samples.specimens[rows], True, True)
    truth = np.array([sample.label for sample in whole.samples.at(rows[first])])
    is_coarse = np.random.default_rng(0).random(side.samples.n_specimens) < _SHARE
    for untrained in ("", genera[-1]):
        folder = [
            sample
            for sample, number in zip(side.samples.items, side.samples.specimens, strict=True)
            if sample.label == untrained or (sample.label in genera and is_coarse[number])
        ]
        print(f"The family's folder holds {'an' if untrained else 'no'} untrained genus")
        for name, label, family in (
            ("without the trained genera in it", None, _FAMILY),
            ("as a rival class", _FAMILY, "Otheridae"),
            ("with a taxonomy", _FAMILY, _FAMILY),
        ):
            with tempfile.TemporaryDirectory() as scratch:
                table = Path(scratch, "taxonomy.csv")
                table.write_text("label,family\n" + "".join(f"{g},{family}\n" for g in genera))
                labels = {
                    (s.path, s.region): _FAMILY if s.label == untrained else label for s in folder
                }
                own = relabelled(side, labels)
                model = harness.train(method, own, Path(scratch, "model"), taxonomy=table)
            tested, workspace = whole.samples.at(rows), Resources(None).workspace()
            scores = model.fitted.score(tested, len(model.classes), workspace).scores
            named = np.array(model.classes)[model.answers(scores, specimens, None)[0]]
            line = f"  {name}: {np.mean((named == truth)[truth != untrained]):.1%} are right"
            if untrained:
                line += f", and {np.mean(named[truth == untrained] == _FAMILY):.1%} of that genus"
            print(line)


if __name__ == "__main__":
    typer.run(main)
