"""The fused search, in Triton's interpreter and through its compiler. Neither needs a GPU."""

import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
import tied_points

from harness import HarnessWarning, vision

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
points = partial(tied_points.points, place_digits=0)


def compare_with_the_cpu():
    from harness.vision import torch_search

    assert torch_search.search_on("cpu:0").is_fused
    torch_search._FUSED_BYTES = 40_000  # several launches, which must carry their keys over
    torch_search.TorchSearch._merge_plainly = None
    for count, width, k in [(600, 128, 11), (600, 6, 1), (5, 128, 11), (150, 300, 64)]:
        index, queries = vision.build_index(points(count, width, 0)), points(70, width, 1)
        for own in (None, np.arange(70)[:, None] * 8 + np.array([0, 120])):
            fused, cpu = (
                index.search(queries, k, leave_out=own, device=d) for d in ("cpu:0", "cpu")
            )
            assert all(map(np.array_equal, fused, cpu)), (count, width, k)


@pytest.mark.recent_libraries  # Triton 2.2 cannot interpret it, and the plain search is used
def test_it_finds_the_integers_that_the_cpu_does():
    """Triton reads the variable when it is imported, so this takes a process of its own."""
    told = {"TRITON_INTERPRET": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__], env=os.environ | told, check=True)


def test_a_kernel_that_cannot_run_gives_way_to_the_plain_search(monkeypatch):
    from harness.vision import torch_search, triton_search

    def fail(*_):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(triton_search, "merge_nearest", fail)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    search = torch_search.TorchSearch("cpu")
    monkeypatch.setattr(torch_search, "search_on", lambda _: search)
    index, queries = vision.build_index(points(90, 128, 0)), points(9, 128, 1)
    with pytest.warns(HarnessWarning, match="C compiler"):
        found = index.search(queries, 3, device="cpu:0")
    assert np.array_equal(found.ids, index.search(queries, 3).ids)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [80, 90])
def test_it_compiles_to_integer_tensor_core_products(architecture, tmp_path, monkeypatch):
    import triton
    from triton.backends.compiler import GPUTarget

    from harness.vision.triton_search import CHUNK, TILE, least_scores

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = TILE | {"WIDTH": 128, "CHUNK": CHUNK}
    pointers = ["*i32", "*i8", "*i32", "*i8", "*i32"]
    kinds = pointers + ["i32"] * 2 + ["constexpr"] * len(constants)
    signature = dict(zip(least_scores.arg_names, kinds, strict=True))
    source = triton.compiler.ASTSource(least_scores, signature, constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", architecture, 32))
    assert ".s32.s8.s8" in compiled.asm["ptx"]


if __name__ == "__main__":
    compare_with_the_cpu()
