import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.codegen import get_host_cpu_features
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from harness import vision


def random_points(count, seed, dimensions=128, levels=256, weight=1.6):
    random = np.random.default_rng(seed)
    values = random.integers(levels, size=(count, dimensions), dtype=np.uint8)
    found = vision.Descriptors(values, random.random((count, 2), np.float32))
    return vision.as_points(found, location_weight=weight)


def squared_distances(queries, points):
    return cdist(vision.coordinates(queries), vision.coordinates(points), "sqeuclidean")


@pytest.fixture
def sift_points(views):
    return [vision.as_points(v.sample_descriptors(10**6, seed=0), location_weight=1) for v in views]


@given(
    count=st.integers(1, 700),
    k=st.integers(1, 20),
    dimensions=st.sampled_from([1, 6, 128]),
    levels=st.sampled_from([2, 256]),
    weight=st.sampled_from([0, 1.6, 16]),
)
def test_exact_mode_is_brute_force_with_ties_to_the_lower_id(count, k, dimensions, levels, weight):
    points, queries = (random_points(n, n, dimensions, levels, weight) for n in (count, 13))
    found = vision.build_index(points).search(queries, k, effort="exact")
    distances = squared_distances(queries, points)
    assert np.array_equal(found.ids[:, :count], np.argsort(distances, kind="stable")[:, :k])
    assert np.array_equal(found.squared_distances[:, :count], np.sort(distances)[:, :k])
    assert (found.ids[:, count:] == -1).all()


def test_the_most_distant_points_do_not_overflow():
    values = np.repeat(np.array([[0], [255]], np.uint8), 4096, axis=1)
    points = vision.as_points(
        vision.Descriptors(values, np.array([[0, 0], [1, 1.0]])), location_weight=16
    )
    found = vision.NeighbourIndex.flat(points).search(points, 2)
    assert found.squared_distances.tolist() == [[0, 4096 * 255**2 + 2 * 8192**2]] * 2


def test_recall_grows_with_effort_and_distances_stay_exact(sift_points):
    points, queries = sift_points[0], sift_points[1][:500]
    index = vision.build_index(points)
    truth, recalls = index.search(queries, 11).ids, []
    for effort in (1, 4, 16):
        found = index.search(queries, 11, effort=effort)
        recalls.append((found.ids[:, :, None] == truth[:, None]).any(axis=2).mean())
        true_distances = np.take_along_axis(squared_distances(queries, points), found.ids, axis=1)
        assert np.array_equal(found.squared_distances, true_distances)
    assert recalls[0] < recalls[1] < recalls[2]
    assert recalls[2] > 0.95


def test_a_large_index_finds_its_own_points_through_two_levels_of_centres():
    points = random_points(220_000, 0, dimensions=8)
    index = vision.build_index(points, threads=2)
    assert index.centres.centres is not None
    assert np.mean(index.search(points[:999], 1, effort=4).ids[:, 0] == np.arange(999)) > 0.99


@pytest.mark.parametrize("effort", [1, "exact"])
def test_left_out_ids_are_never_found_and_others_take_their_place(sift_points, effort):
    points = sift_points[0]
    ranges = np.tile([0, len(points) - 40], (200, 1))
    found = vision.build_index(points).search(points[:200], 11, effort=effort, leave_out=ranges)
    assert (found.ids >= len(points) - 40).all()


def test_results_depend_on_neither_threads_nor_the_other_queries(sift_points):
    points, queries = sift_points
    alone = vision.build_index(points).search(queries[77:99], 11, effort=2)
    together = vision.build_index(points, threads=3).search(queries, 11, effort=2, threads=3)
    assert np.array_equal(alone.ids, together.ids[77:99])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize("features", ["", "+avx,+avx2", "+avx2,+avx512f,+avx512vl,+avx512vnni"])
@pytest.mark.slow
def test_other_instruction_sets_give_the_same_answer(features, tmp_path):
    if not set(features.split(",")) <= {"", *get_host_cpu_features().split(",")}:
        pytest.skip("this CPU lacks those instructions")
    points = random_points(300, 0)
    np.save(tmp_path / "points.npy", points)
    script = (
        "import numpy as np; from harness import vision; p = np.load('points.npy');"
        "np.save('found.npy', vision.NeighbourIndex.flat(p).search(p, 11).squared_distances)"
    )
    cpu = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | cpu, check=True)
    expected = np.sort(squared_distances(points, points))[:, :11]
    assert np.array_equal(np.load(tmp_path / "found.npy"), expected)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="imitates ARM's product on x86")
@pytest.mark.slow
def test_arms_signed_product_gives_the_same_answer(tmp_path):
    """All of that kernel but the one instruction, which plain arithmetic stands in for."""
    points = random_points(300, 0)
    np.save(tmp_path / "points.npy", points)
    script = """
import numpy as np
from llvmlite import ir
from harness.vision import _tiles

def sdot(self, name, sums, left, right):
    b, wide = self.builder, ir.VectorType(ir.IntType(32), 16)
    products = b.mul(b.sext(left, wide), b.sext(right, wide))
    for start in range(4):
        sums = b.add(sums, _tiles.shuffle(b, products, list(range(start, 16, 4))))
    return sums

_tiles.ArmDot.call = sdot
_tiles.instruction_set = lambda context: _tiles.ArmDot
from harness import vision
p = np.load('points.npy')
np.save('found.npy', vision.NeighbourIndex.flat(p).search(p, 11).squared_distances)
"""
    own_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=own_cache, check=True)
    expected = np.sort(squared_distances(points, points))[:, :11]
    assert np.array_equal(np.load(tmp_path / "found.npy"), expected)


def test_kmeans_is_as_tight_as_scikit_learns(sift_points):
    points = sift_points[0][::3]
    inertia = squared_distances(points, vision.kmeans(points, 32, seed=0)).min(axis=1).sum()
    peer = KMeans(32, init="random", n_init=1, max_iter=20, random_state=0)
    assert inertia < 1.02 * peer.fit(vision.coordinates(points)).inertia_
