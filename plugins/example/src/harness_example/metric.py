import numpy as np

from harness import Answers, Metric, hookimpl, metric
from harness.arrays import Floats


@metric("Brier score", higher_is_better=False, is_share=False)
def brier(answers: Answers) -> Floats:
    """The mean squared error of the probabilities."""
    is_true = answers.trained == answers.truth[:, None]
    return np.asarray(np.square(answers.probabilities - is_true).sum(axis=1))


@hookimpl
def provide_metrics() -> list[Metric]:
    return [brier]
