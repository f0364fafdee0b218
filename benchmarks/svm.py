"""The linear SVM beside scikit-learn's LIBLINEAR, on LLC's features."""

from collections.abc import Iterator

import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.common import Comparison, Inputs, timed
from harness import vision
from harness_methods.bag_of_words import Llc


def run(inputs: Inputs) -> Iterator[Comparison]:
    train, test = inputs.views
    method = Llc()
    method.fit(train)
    features, unseen = method.features(train), method.features(test)
    with threadpool_limits(1):
        ours, svm = timed(lambda: vision.SvmProblem(features, train.labels, 17).solve(10))
        theirs, peer = timed(lambda: LinearSVC(C=10, random_state=0).fit(features, train.labels))
    quality = f"{np.mean(svm.scores(unseen).argmax(1) == peer.predict(unseen)):.1%} same answers"
    stage = f"Linear SVM, {features.shape[0]} x {features.shape[1]:,}, one thread"
    yield Comparison(stage, "`LinearSVC`", ours, theirs, quality)
