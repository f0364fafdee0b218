"""The last stage: from image vectors to an SVM."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from harness import Auto, TrainingImages, candidates, choose, memory_budget, vision
from harness.arrays import Floats

COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
Kernel = Literal["linear", "intersection", "chi-squared"]
Problem: TypeAlias = "vision.SvmProblem | vision.StreamingProblem | vision.IntersectionProblem"
Features: TypeAlias = "Floats | vision.RowBlocks"

_MOST_FOR_GRAM = 20_000  # images; its time grows with their square
_ENOUGH_HELD_OUT = 5_000


def gram_bytes(images: int, length: float) -> float:
    """The vectors are held twice while they are stacked. Inner folds copy the Gram matrix."""
    return max(8 * images * length, 4 * images * length + 10 * images**2)


def must_stream(images: int, length: float) -> bool:
    """Whether a linear SVM of so many vectors is too large to be solved on its Gram matrix."""
    return images > _MOST_FOR_GRAM or gram_bytes(images, length) > memory_budget()


def svm_problem(train: TrainingImages, features: Features, kernel: Kernel = "linear") -> Problem:
    classes, threads = (train.labels, len(train.classes)), train.workspace.threads
    with train.workspace.phase("svm"):
        if not isinstance(features, vision.RowBlocks):
            if kernel != "linear":
                return vision.IntersectionProblem(
                    features, *classes, threads=threads, chi_squared=kernel != "intersection"
                )
            if not must_stream(*features.shape):
                return vision.SvmProblem(features, *classes, threads=threads)
            features = vision.RowBlocks.of(features)
        train.workspace.choices["solver"] = "streaming"
        return vision.StreamingProblem(features, *classes, threads=threads)


def choose_for_svm(
    train: TrainingImages, grid: Mapping[str, Sequence[Any]], held_out_scores: Any, streams: bool
) -> dict[str, Any]:
    """Each inner fold costs the streaming solver many passes, so it uses no more than it needs."""
    return choose(train, grid, held_out_scores, enough=_ENOUGH_HELD_OUT if streams else None)


def fit_svm(
    train: TrainingImages, features: Features, C: float | Auto, kernel: Kernel = "linear"
) -> "vision.LinearSvm | vision.IntersectionSvm":
    problem = svm_problem(train, features, kernel)
    streams = isinstance(problem, vision.StreamingProblem)
    chosen = choose_for_svm(train, {"C": candidates(C, COSTS)}, problem.held_out_scores, streams)
    with train.workspace.phase("svm"):
        return problem.solve(chosen["C"])
