"""k-means beside faiss: 200,000 descriptors, 1024 words, 20 rounds."""

from collections.abc import Iterator

import faiss
import numpy as np

from benchmarks.common import Comparison, Inputs, timed
from harness import vision
from harness.arrays import Floats


def run(inputs: Inputs) -> Iterator[Comparison]:
    faiss.omp_set_num_threads(inputs.threads)
    sample = inputs.views[0].sample_descriptors(200_000, seed=0)
    points, vectors = vision.as_points(sample), sample.values.astype(np.float32)

    def inertia(centres: Floats) -> float:
        return float(faiss.knn(vectors, centres, 1)[0].sum(dtype=np.float64))

    ours, words = timed(lambda: vision.kmeans(points, 1024, seed=0, threads=inputs.threads), 2)
    peer = faiss.Kmeans(128, 1024, niter=20, seed=1)
    theirs, _ = timed(lambda: peer.train(vectors), 2)
    ratio = inertia(words[:, :128].astype(np.float32)) / inertia(peer.centroids)
    yield Comparison(
        "k-means, 200,000 x 1024", "faiss", ours, theirs, f"inertia {ratio:.4f} of theirs"
    )
