import pytest

from harness import HarnessError
from harness.output import save_figure


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_figure_replaces_a_figure_and_nothing_else(tmp_path, suffix):
    path, sizes = tmp_path / f"figure.{suffix}", []
    for title in ("", "Second"):
        save_figure(lambda figure: None, title, path)
        sizes.append(path.stat().st_size)
    assert sizes[0] < sizes[1]
    path.write_bytes(b"a thesis")
    with pytest.raises(HarnessError, match="is not a figure"):
        save_figure(lambda figure: None, "", path)
    assert path.read_bytes() == b"a thesis"
