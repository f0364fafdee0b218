"""The last stage: from image vectors to an SVM."""

from typing import Literal, TypeAlias

from harness import Auto, TrainingImages, candidates, choose, vision
from harness.arrays import Floats

COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
Kernel = Literal["linear", "intersection", "chi-squared"]
Problem: TypeAlias = "vision.SvmProblem | vision.IntersectionProblem"


def svm_problem(train: TrainingImages, features: Floats, kernel: Kernel = "linear") -> Problem:
    given, threads = (features, train.labels, len(train.classes)), train.workspace.threads
    with train.workspace.phase("svm"):
        if kernel == "linear":
            return vision.SvmProblem(*given, threads=threads)
        return vision.IntersectionProblem(
            *given, threads=threads, chi_squared=kernel != "intersection"
        )


def fit_svm(
    train: TrainingImages, features: Floats, C: float | Auto, kernel: Kernel = "linear"
) -> "vision.LinearSvm | vision.IntersectionSvm":
    problem = svm_problem(train, features, kernel)
    chosen = choose(train, {"C": candidates(C, COSTS)}, problem.held_out_scores)
    with train.workspace.phase("svm"):
        return problem.solve(chosen["C"])
