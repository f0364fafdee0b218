"""Whole runs beside an earlier release, each from an empty cache."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks.common import Comparison, Inputs
from benchmarks.processes import measured

_EPT54 = "--taxa", 54, "--specimens", 3394, "--images", 10173, "--size", "2560x1920"
# As 0.2 had them by default.
_PLAIN_PROBE = "headroom=1", "mirror=false", "layers=[3,6,9,12]", "classifier=ridge"


def first_run(inputs: Inputs) -> Iterator[Comparison]:
    yield _beside_release(inputs, "The README's first run", "ldc", "demo", compiled=False)


def ldc(inputs: Inputs) -> Iterator[Comparison]:
    one_split = "--data", inputs.data, "--fold", 0
    yield _beside_release(inputs, "`ldc` on one Flowers17 split", "ldc", "flowers17", *one_split)
    yield _beside_release(inputs, "`ldc` on `finbenthic29`", "ldc", "finbenthic29")


def ldc_at_full_size(inputs: Inputs) -> Iterator[Comparison]:
    """On generated images of EPT54's number and size, which take 5.5 GB."""
    images = inputs.home / "large"
    measured("data", "synth", images, *_EPT54, home=inputs.home)
    options = "--data", images, *_set("descriptor=sift", "patches=[32,64]")
    yield _beside_release(inputs, "`ldc` at EPT54's size", "ldc", "ept54", *options)


def probe(inputs: Inputs) -> Iterator[Comparison]:
    """Nearly all of this is the backbone's features."""
    stage, one_split = "`probe` on one Flowers17 split", ("--data", inputs.data, "--fold", 0)
    yield _beside_release(inputs, stage, "probe", "flowers17", *one_split, ours=_set(*_PLAIN_PROBE))


def _set(*settings: str) -> tuple[str, ...]:
    return tuple(word for setting in settings for word in ("--set", setting))


def _beside_release(
    inputs: Inputs,
    stage: str,
    method: str,
    dataset: str,
    *options: object,
    ours: tuple[str, ...] = (),
    compiled: bool = True,
) -> Comparison:
    """Unless the kernels are `compiled`, both sides compile them in the run."""

    def timed_run(python: Path | str, *own: str) -> tuple[float, float]:
        home = inputs.home / "run"
        if compiled:
            _compile_kernels(python, home)
        environment = {} if compiled else {"NUMBA_CACHE_DIR": str(home / "kernels")}
        command = "run", "--method", method, "--dataset", dataset, "--jobs", inputs.threads, *own
        cost = measured(*command, *options, "--json", home=home, python=python, **environment)
        shutil.rmtree(home)
        return cost.seconds, json.loads(cost.printed)[0]["accuracy"]

    peer_seconds, peer_score = timed_run(inputs.release)
    our_seconds, our_score = timed_run(sys.executable, *ours)
    quality = f"{our_score:.1%} right, theirs {peer_score:.1%}"
    return Comparison(stage, "The earlier release", our_seconds, peer_seconds, quality)


@cache
def _compile_kernels(python: Path | str, home: Path) -> None:
    options = "--fold", 0, *_set("masks=segment", "descriptor=sift,oriented-sift", "step=8")
    measured("run", "--method", "ldc", "--dataset", "demo", *options, home=home, python=python)
    shutil.rmtree(home)
