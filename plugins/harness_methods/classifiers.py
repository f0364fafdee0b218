"""Classifier stages: from the training images' vectors to class scores (Lin 2013, section 2.7)."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from harness import Auto, HarnessError, MethodError, Stage, TrainingImages, hookimpl, stage, vision
from harness.arrays import Floats
from harness.text import plain_name, suggestion
from harness_methods._classifiers import Kernel, fit_svm
from harness_methods._parameters import NEGATIVE, Cost, Count, Positive
from harness_methods._ridge import fit_ridge
from harness_methods._survey_classifiers import LocalSvm, Topics, TopicSvm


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


@stage("classifier", uses=["tuning"])
def ridge(
    train: TrainingImages,
    features: Floats,
    *,
    penalty: Annotated[Positive | Auto, "As a share of the vectors' squared length."] = "auto",
) -> "vision.LinearSvm":
    """Ridge regression onto the classes."""
    return fit_ridge(train, features, penalty)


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
    return [*svms, ridge, naive_bayes, topics, svm_knn, knn, random_forest, boosted_trees, sklearn]
