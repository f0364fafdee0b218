"""The last stage: from image vectors to an SVM."""

from typing import TypeAlias

from harness import Auto, TrainingImages, candidates, choose, vision
from harness.arrays import Floats
from harness_methods._parameters import Kernel

COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
Problem: TypeAlias = "vision.SvmProblem | vision.IntersectionProblem"


def svm_problem(train: TrainingImages, features: Floats, kernel: Kernel = "linear") -> Problem:
    problem = vision.SvmProblem if kernel == "linear" else vision.IntersectionProblem
    with train.workspace.stage("svm"):
        return problem(features, train.labels, len(train.classes), threads=train.workspace.threads)


def fit_svm(
    train: TrainingImages, features: Floats, C: float | Auto, kernel: Kernel = "linear"
) -> "vision.LinearSvm | vision.IntersectionSvm":
    problem = svm_problem(train, features, kernel)
    chosen = choose(train, {"C": candidates(C, COSTS)}, problem.held_out_scores)
    with train.workspace.stage("svm"):
        return problem.solve(chosen["C"])
