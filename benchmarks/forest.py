"""The evidence forest beside scikit-learn's.

Both grow every tree on the same rows, so that 20 per leaf means the same. The peer uses Gini,
its faster criterion.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import Comparison, Inputs, timed
from harness import Images, vision
from harness.arrays import Bools, Bytes, Ints
from harness.parallel import thread_map

TREES = 8


def run(inputs: Inputs) -> Iterator[Comparison]:
    train = inputs.views[0].thinned(7)
    held_out = np.arange(len(train)) % 6 == 0
    values, labels = _labelled(train, train.labels, ~held_out)
    unseen, truth = _labelled(train, train.labels, held_out)

    def grow(seed: int, rows: slice = slice(None)) -> vision.Tree:
        weights = np.ones(len(labels), np.int64)[rows]
        return vision.grow_tree(
            values[rows], labels[rows], weights, n_classes=17, candidates=8, min_leaf=20, seed=seed
        )

    grow(0, slice(999))  # compile
    ours, trees = timed(lambda: list(thread_map(grow, range(TREES), inputs.threads)))
    peer = RandomForestClassifier(
        TREES,
        max_features=8,
        min_samples_leaf=20,
        bootstrap=False,
        n_jobs=inputs.threads,
        random_state=0,
    )
    vectors = np.asfortranarray(values, np.float32)
    theirs, _ = timed(lambda: peer.fit(vectors, labels))
    accuracy = np.mean(
        np.sum([tree.row_evidence(unseen) for tree in trees], axis=0).argmax(1) == truth
    )
    quality = f"held-out descriptors {accuracy:.1%}, theirs {peer.score(unseen, truth):.1%}"
    stage = f"{TREES} trees on {len(labels):,} descriptors"
    yield Comparison(stage, "`RandomForestClassifier`", ours, theirs, quality)


def _labelled(images: Images, labels: Ints, chosen: Bools) -> tuple[Bytes, Ints]:
    values = np.concatenate([images.descriptors(i).values for i in np.flatnonzero(chosen).tolist()])
    return values, np.repeat(labels[chosen], images.descriptor_counts()[chosen])
