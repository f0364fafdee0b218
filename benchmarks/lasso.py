"""Lasso codes beside SPAMS, on a learned dictionary of 1024 atoms."""

from collections.abc import Iterator

import numpy as np
import spams
from threadpoolctl import threadpool_limits

from benchmarks.common import Comparison, Inputs, timed
from harness import vision
from harness.arrays import Floats, Ints
from harness.parallel import spans, thread_map
from harness.vision.sparse_coding import RIDGE

SPARSITY, COUNT = 0.15, 100_000


def run(inputs: Inputs) -> Iterator[Comparison]:
    train, test = inputs.views
    vectors = test.sample_descriptors(COUNT, seed=0).unit_vectors()

    def encode() -> list[tuple[Ints, Floats]]:
        lasso = vision.Lasso(atoms, SPARSITY)
        return list(
            thread_map(lambda s: lasso.encode(vectors[s]), spans(COUNT, 4096), inputs.threads)
        )

    def objective(codes: Floats) -> float:
        error = 0.5 * np.square(vectors - codes @ atoms).sum(dtype=np.float64)
        return float(error + SPARSITY * np.abs(codes).sum() + RIDGE * np.square(codes).sum())

    with threadpool_limits(1, "blas"):  # both sides run their own threads
        sample = train.sample_descriptors(50_000, seed=0).unit_vectors()
        atoms = vision.learn_atoms(sample, 1024, sparsity=SPARSITY, seed=0, threads=inputs.threads)
        ours, parts = timed(encode, 2)
        options = {"lambda1": SPARSITY, "lambda2": 2 * RIDGE, "numThreads": inputs.threads}
        theirs, peer_codes = timed(
            lambda: spams.lasso(vectors.T, D=np.asfortranarray(atoms.T), **options), 2
        )
    codes = np.zeros((COUNT, len(atoms)), np.float32)
    for rows, (columns, values) in zip(spans(COUNT, 4096), parts, strict=True):
        np.add.at(codes[rows], (np.arange(len(values))[:, None], columns), values)
    quality = f"objective {objective(codes) / objective(peer_codes.T.toarray()):.6f} of theirs"
    yield Comparison(f"Lasso, {COUNT:,} codes", "SPAMS", ours, theirs, quality)
