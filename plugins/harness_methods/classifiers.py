"""Classifier stages: from the training images' vectors to class scores (Lin 2013, section 2.7)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import Field

from harness import (
    Auto,
    HarnessError,
    MethodError,
    Stage,
    TrainingImages,
    candidates,
    choose,
    hookimpl,
    memory_budget,
    saveable,
    stage,
    vision,
)
from harness.arrays import Floats, Ints
from harness.text import plain_name, suggestion
from harness_methods._parameters import NEGATIVE, Cost, Count, Positive
from harness_methods._ridges import kernel_ridge, ridge

COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
Kernel = Literal["linear", "intersection", "chi-squared"]
SvmSolver: TypeAlias = "vision.SvmProblem | vision.StreamingProblem | vision.IntersectionProblem"
Features: TypeAlias = "Floats | vision.RowBlocks"
_MOST_FOR_GRAM = 20_000  # images; its time grows with their square
_ENOUGH_HELD_OUT = 5_000
_INFERENCE_ROUNDS = 30


def gram_bytes(images: int, length: float) -> float:
    """The vectors are held twice while they are stacked. Inner folds copy the Gram matrix."""
    return max(8 * images * length, 4 * images * length + 10 * images**2)


def must_stream(images: int, length: float) -> bool:
    """Whether a linear SVM of so many vectors is too large to be solved on its Gram matrix."""
    return images > _MOST_FOR_GRAM or gram_bytes(images, length) > memory_budget()


def svm_problem(train: TrainingImages, features: Features, kernel: Kernel = "linear") -> SvmSolver:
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
    train: TrainingImages,
    grid: Mapping[str, Sequence[Any]],
    held_out_scores: Any,
    streams: bool,
    **options: Any,
) -> dict[str, Any]:
    """Each inner fold costs the streaming solver many passes, so it uses no more than it needs."""
    enough = _ENOUGH_HELD_OUT if streams else None
    return choose(train, grid, held_out_scores, enough=enough, **options)


def fit_svm(
    train: TrainingImages, features: Features, C: float | Auto, kernel: Kernel = "linear"
) -> "vision.LinearSvm | vision.IntersectionSvm":
    problem = svm_problem(train, features, kernel)
    streams = isinstance(problem, vision.StreamingProblem)
    chosen = choose_for_svm(train, {"C": candidates(C, COSTS)}, problem.held_out_scores, streams)
    with train.workspace.phase("svm"):
        return problem.solve(chosen["C"])


def _svm(name: str, kernel: Kernel, summary: str) -> Stage:
    def svm(train: TrainingImages, features: Floats, *, C: Cost = "auto") -> object:
        if kernel != "linear":
            _refuse_negative(name, features)
        return fit_svm(train, features, C, kernel)

    svm.__doc__, refused = summary, [] if kernel == "linear" else [NEGATIVE]
    return stage("classifier", name, refuses=refused, uses=["svm", "tuning"])(svm)


linear = _svm("linear", "linear", "A linear SVM.")
intersection = _svm("intersection", "intersection", "An SVM with the kernel sum of min(x, y).")
chi_squared = _svm("chi-squared", "chi-squared", "An SVM with the kernel sum of 2xy / (x + y).")


@stage("classifier", refuses=[NEGATIVE])
def naive_bayes(
    train: TrainingImages,
    features: Floats,
    *,
    smoothing: Annotated[Positive, "The count that each class adds to each word."] = 1.0,
) -> "vision.LinearSvm":
    """Multinomial naive Bayes, with the vectors scaled back to counts of descriptors."""
    from sklearn.naive_bayes import MultinomialNB

    _refuse_negative("naive-bayes", features)
    scale = _to_counts(train, features)
    fitted = MultinomialNB(alpha=smoothing / scale).fit(features, train.labels)
    return vision.LinearSvm(fitted.feature_log_prob_ * scale, fitted.class_log_prior_)


@saveable(name="harness.Topics")
@dataclass(frozen=True)
class Topics:
    """Latent Dirichlet allocation.

    Attributes:
        scale: turns an image's vector into counts of words.
        words: (topics, words), exp of each word's expected log probability in each topic.
    """

    scale: float
    words: Floats

    def roots_of_shares(self, features: Floats) -> Floats:
        """(n, topics), by the variational updates of Blei, Ng & Jordan (2003)."""
        from scipy.special import digamma

        counts, prior = features * self.scale, 1 / len(self.words)
        weights = np.ones((len(features), len(self.words)))
        for _ in range(_INFERENCE_ROUNDS):
            expected = np.exp(digamma(weights))
            weights = prior + expected * (counts / (expected @ self.words + 1e-100) @ self.words.T)
        return np.asarray(np.sqrt(weights / weights.sum(axis=1, keepdims=True)))


@saveable(name="harness.TopicSvm")
@dataclass(frozen=True)
class TopicSvm:
    topics: Topics
    svm: "vision.LinearSvm | vision.IntersectionSvm"

    def scores(self, features: Floats) -> Floats:
        return self.svm.scores(self.topics.roots_of_shares(features))


@stage("classifier", refuses=[NEGATIVE], uses=["svm", "tuning"])
def topics(
    train: TrainingImages,
    features: Floats,
    *,
    topics: Annotated[int, Field(ge=2), "Topics that the words are grouped into."] = 64,
    C: Cost = "auto",
) -> TopicSvm:
    """A linear SVM on each image's shares of topics, by latent Dirichlet allocation."""
    from sklearn.decomposition import LatentDirichletAllocation

    _refuse_negative("topics", features)
    scale, allocation = _to_counts(train, features), LatentDirichletAllocation(topics)
    allocation.set_params(random_state=train.seed).fit(features.astype(np.float64) * scale)
    model = Topics(scale, allocation.exp_dirichlet_component_)
    return TopicSvm(model, fit_svm(train, model.roots_of_shares(features), C))


@saveable(name="harness.LocalSvm")
@dataclass(frozen=True)
class LocalSvm:
    """The training vectors. Each image to score gets an SVM of the `neighbours` nearest."""

    features: Floats
    labels: Ints
    n_classes: int
    neighbours: int
    cost: float

    def scores(self, features: Floats) -> Floats:
        lengths = np.einsum("ij,ij->i", self.features, self.features)
        scores = np.empty((len(features), self.n_classes))
        for row, vector in enumerate(features):
            distances = lengths - 2 * (self.features @ vector)
            near = np.argsort(distances, kind="stable")[: self.neighbours]
            problem = vision.SvmProblem(self.features[near], self.labels[near], self.n_classes)
            scores[row] = problem.solve(self.cost).scores(vector[None])[0]
        return scores


@stage("classifier", uses=["svm"])
def svm_knn(
    train: TrainingImages,
    features: Floats,
    *,
    nearest: Annotated[Count, "Training images that each SVM learns from."] = 50,
    local_cost: Annotated[Positive, "The cost of those SVMs."] = 10.0,
) -> LocalSvm:
    """For each image, a linear SVM of the nearest training images (Zhang et al. 2006)."""
    return LocalSvm(features, train.labels, len(train.classes), nearest, local_cost)


@stage("classifier")
def knn(
    train: TrainingImages, *, voters: Annotated[Count, "Nearest training images that vote."] = 5
) -> object:
    """The nearest training images vote, each by the inverse of its distance."""
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(min(voters, len(train)), weights="distance", algorithm="brute")


@stage("classifier", uses=["trees"])
def random_forest(
    train: TrainingImages, features: Floats, *, trees: Annotated[Count, "Trees that vote."] = 300
) -> "vision.BoostedTrees":
    """A random forest (Breiman 2001)."""
    return vision.random_forest(
        features,
        train.labels,
        n_classes=len(train.classes),
        trees=trees,
        seed=train.seed,
        threads=train.workspace.threads,
    )


@stage("classifier", uses=["trees"])
def boosted_trees(
    train: TrainingImages,
    features: Floats,
    *,
    rounds: Annotated[Count, "Rounds of boosting."] = 200,
) -> "vision.BoostedTrees":
    """AdaBoost of decision trees, as in the stacker of evidence-trees."""
    n_classes = len(train.classes)
    return vision.boost_trees(
        features, train.labels, n_classes=n_classes, rounds=rounds, seed=train.seed
    )


def _estimator(values: Mapping[str, Any]) -> Any:
    from sklearn.utils import all_estimators

    known, name = dict(all_estimators("classifier")), values["estimator"]
    for own, cls in known.items():
        if plain_name(own) == plain_name(name):
            try:
                return cls()
            except TypeError:
                raise HarnessError(
                    f"{own} needs arguments: return it from a classifier stage."
                ) from None
    raise HarnessError(f"scikit-learn has no classifier {name!r}.{suggestion(name, known)}")


@stage("classifier", check=_estimator)
def sklearn(
    *, estimator: Annotated[str, "The name of its class."] = "LogisticRegression"
) -> object:
    """Any classifier of scikit-learn, with its defaults."""
    return _estimator({"estimator": estimator})


def _to_counts(train: TrainingImages, features: Floats) -> float:
    """The factor that makes the vectors' total the number of descriptors."""
    return float(train.descriptor_counts().sum() / (features.sum(dtype=np.float64) or 1))


def _refuse_negative(name: str, features: Floats) -> None:
    if features.min(initial=0) < 0:
        raise MethodError(f"classifier={name} cannot take negative values. Use classifier=linear.")


@hookimpl
def provide_stages() -> list[Stage]:
    svms = [linear, intersection, chi_squared]
    ridges = [ridge, kernel_ridge]
    return [
        *svms,
        *ridges,
        naive_bayes,
        topics,
        svm_knn,
        knn,
        random_forest,
        boosted_trees,
        sklearn,
    ]
