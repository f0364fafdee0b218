"""The neighbour search of one split, build included, beside the best faiss index.

Each side uses its least effort that finds 0.6 of the true 11 neighbours of test descriptors. The
faiss indexes are screened by timing a share of the queries, and the best then answers all of them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import faiss
import numpy as np

from benchmarks.common import Comparison, Inputs, K, all_points, timed
from harness import vision
from harness.arrays import Bytes, Floats, Ints
from harness.parallel import spans

RECALL = 0.6
EFFORTS = (*range(1, 17), 20, 24, 32, 48, 64)
FAISS_INDEXES = (
    "PCA64,IVF4096_HNSW32,PQ32x4fs,RFlat",
    "PCA64,IVF4096(PQ32x4fs,RFlat),PQ64x4fs",
    "PCA64,IVF4096(PQ32x4fs,RFlat),PQ32x4fs,RFlat",
)
"""The fastest of those in docs/performance.md."""


@dataclass(frozen=True)
class Truth:
    queries: Bytes
    ids: Ints

    @staticmethod
    def of(base: Bytes, unseen: Bytes, threads: int) -> "Truth":
        queries = unseen[np.random.default_rng(0).choice(len(unseen), 3000, replace=False)]
        found = vision.NeighbourIndex.flat(base).search(queries, K, threads=threads)
        return Truth(queries, found.ids)

    def recall(self, found: Ints) -> float:
        return float((found[:, :, None] == self.ids[:, None, :]).any(axis=2).mean())

    def least_effort(self, search: Callable[[Bytes, int], Ints]) -> tuple[int, float] | None:
        recalls = ((effort, self.recall(search(self.queries, effort))) for effort in EFFORTS)
        return next((pair for pair in recalls if pair[1] >= RECALL), None)


def run(inputs: Inputs, indexes: Sequence[str] = FAISS_INDEXES) -> Iterator[Comparison]:
    threads = inputs.threads
    faiss.omp_set_num_threads(threads)
    base, unseen = map(all_points, inputs.views)
    queries, truth = np.concatenate([base, unseen]), Truth.of(base, unseen, threads)

    vision.build_index(base[:9999]).search(base[:9], K, effort=1)  # compile
    building, index = timed(lambda: vision.build_index(base, threads=threads))
    least = truth.least_effort(lambda q, effort: index.search(q, K, effort=effort).ids)
    assert least is not None
    effort, recall = least
    searching, _ = timed(lambda: index.search(queries, K, effort=effort, threads=threads))
    print(f"ours: build {building:.0f} s, search {searching:.0f} s at effort {effort}", flush=True)

    peer = min((_Faiss(name, base, queries, truth) for name in indexes), key=lambda f: f.projected)
    peer_seconds = peer.building + sum(
        peer.seconds(queries[s]) for s in spans(len(queries), 1 << 18)
    )
    yield Comparison(
        f"{K} neighbours of {len(queries) / 1e6:.1f}M among {len(base) / 1e6:.1f}M",
        f"faiss {faiss.__version__} `{peer.name}`",
        building + searching,
        peer_seconds,
        f"recall {recall:.3f}, theirs {peer.recall:.3f}",
    )


class _Faiss:
    """A built index at its fastest setting that reaches the recall. Conversions are not timed."""

    def __init__(self, name: str, base: Bytes, queries: Bytes, truth: Truth) -> None:
        self.name = name
        self._index = faiss.index_factory(_floats(base[:1]).shape[1], name)
        self._lists = faiss.extract_index_ivf(self._index)
        self._lists.cp.niter, self._lists.cp.min_points_per_centroid = (
            6,
            1,
        )  # as many rounds as ours
        if isinstance(quantizer := faiss.downcast_index(self._lists.quantizer), faiss.IndexRefine):
            quantizer.k_factor = 4
        sample = _floats(base[np.random.default_rng(0).choice(len(base), 32 * self._lists.nlist)])
        vectors = _floats(base)
        self.building = timed(lambda: (self._index.train(sample), self._index.add(vectors)))[0]
        share, settings = queries[-100_000:], []
        for refined in (3, 4, 6, 8) if isinstance(self._index, faiss.IndexRefine) else (1,):
            self._refined = refined
            if least := truth.least_effort(self._search):
                settings.append((self.seconds(share), refined, *least))
        seconds, self._refined, probes, self.recall = min(settings)
        self._search(share[:1], probes)
        self.projected = self.building + seconds * len(queries) / len(share)
        print(
            f"{name}: build {self.building:.0f} s, about {self.projected:.0f} s in all at nprobe "
            f"{probes}, k_factor {self._refined}",
            flush=True,
        )

    def seconds(self, queries: Bytes) -> float:
        vectors = _floats(queries)
        return timed(lambda: self._index.search(vectors, K))[0]

    def _search(self, queries: Bytes, probes: int) -> Ints:
        self._lists.nprobe = probes
        if isinstance(self._index, faiss.IndexRefine):
            self._index.k_factor = self._refined
        return np.asarray(self._index.search(_floats(queries), K)[1])


def _floats(points: Bytes) -> Floats:
    return vision.coordinates(points).astype(np.float32)
