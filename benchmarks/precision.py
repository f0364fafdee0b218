"""What a target precision gives on an unseen fold: python -m benchmarks.precision FOLDER"""

import tempfile
import warnings
from pathlib import Path
from typing import Annotated

import typer

import harness


def main(
    data: Annotated[Path, typer.Argument(help="A copy of STONEFLY9.")],
    method: str = "nbnn-kernel",
    target: float = 0.95,
    fold: int = 0,
    settings: Annotated[list[str] | None, typer.Option("--set")] = None,
    leave_out: Annotated[bool, typer.Option(help="Also train without each taxon.")] = False,
) -> None:
    warnings.simplefilter("ignore", harness.HarnessWarning)
    benchmark = harness.load_benchmark("stonefly9", data=data)
    for taxon in [None, *(benchmark.samples.classes if leave_out else ())]:
        with tempfile.TemporaryDirectory() as folder:
            side = harness.training_side(benchmark, fold, without=taxon)
            file = Path(folder, "model")
            model = harness.train(
                method, side, file, settings=settings or (), target_precision=target
            )
            tried = harness.try_model(model, benchmark, fold)
        print(f"{method}, fold {fold}, without {taxon}")
        print(f"  held out: {model.summary()['held_out']['specimen']}\n  test: {tried}", flush=True)


if __name__ == "__main__":
    typer.run(main)
