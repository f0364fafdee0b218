import numpy as np

from harness import Images, Members, Method, TrainingImages, hookimpl, out_of_fold_scores
from harness.arrays import Floats


class Committee(Method):
    """Each member votes for one class, with the weight of its accuracy on unseen specimens."""

    name = "committee"
    members: Members = Members("nearest-colour", "bow")

    def fit(self, train: TrainingImages) -> None:
        self.weights_ = []
        for member in self.members:
            rows, scores = out_of_fold_scores(member, train, folds=3)
            self.weights_.append(float(np.mean(scores.argmax(axis=1) == train.labels[rows])))
            member.fit(train)

    def scores(self, images: Images) -> Floats:
        answers = np.array([member.scores(images) for member in self.members])
        votes = answers == answers.max(axis=2, keepdims=True)
        return np.tensordot(self.weights_, votes, axes=1)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [Committee]
