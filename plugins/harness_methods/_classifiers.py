"""The last stage: from image vectors to a classifier."""

from harness import Auto, TrainingImages, candidates, choose, vision
from harness.arrays import Floats

COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


def svm_problem(train: TrainingImages, features: Floats) -> "vision.SvmProblem":
    with train.workspace.stage("svm"):
        return vision.SvmProblem(
            features, train.labels, len(train.classes), threads=train.workspace.threads
        )


def fit_linear_svm(train: TrainingImages, features: Floats, C: float | Auto) -> "vision.LinearSvm":
    problem = svm_problem(train, features)
    chosen = choose(train, {"C": candidates(C, COSTS)}, problem.held_out_scores)
    with train.workspace.stage("svm"):
        return problem.solve(chosen["C"])
