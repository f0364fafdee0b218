import os
import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow
HELPER = "from harness.vision._jit import inline\n@inline\ndef factor():\n    return {}\n"
KERNEL = """from harness.vision._jit import kernel
from helper import factor
@kernel
def scaled(x):
    return x * factor()
"""


@pytest.fixture
def run(tmp_path):
    """The kernel's answer in a new process, and whether it came from the cache."""
    (tmp_path / "helper.py").write_text(HELPER.format(2))
    (tmp_path / "kernels.py").write_text(KERNEL)
    script = "from kernels import scaled; print(scaled(1), len(scaled.stats.cache_hits))"

    def in_a_new_process(**variables):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), **variables}
        out = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=env)
        return tuple(map(int, out.split()))

    return in_a_new_process


def test_a_kernel_is_compiled_again_when_a_helper_in_another_file_changes(run, tmp_path):
    assert [run(), run()] == [(2, 0), (2, 1)]
    (tmp_path / "helper.py").write_text(HELPER.format(3))
    assert run() == (3, 0)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_two_kinds_of_cpu_share_no_cache_file(run, tmp_path):
    run()
    first = {path: path.read_bytes() for path in (tmp_path / "cache").rglob("*.nb?")}
    assert run(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="") == (2, 0)
    assert first and all(path.read_bytes() == content for path, content in first.items())
    assert run() == (2, 1)
