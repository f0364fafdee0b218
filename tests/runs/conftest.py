import csv

import numpy as np
import pytest
from PIL import Image

COLOURS = {
    "red": (200, 40, 40),
    "green": (40, 200, 40),
    "blue": (40, 40, 200),
    "grey": (90, 90, 90),
}
_NEAREST_COLOUR = {
    "fit": """
        colours = self.colours(train)
        self.means_ = np.array([colours[train.labels == c].mean(0) for c in range(self.n_)])
    """,
    "scores": "return -np.linalg.norm(self.colours(images)[:, None] - self.means_, axis=2)",
}


@pytest.fixture
def write_manifest(tmp_path):
    """Writes noisy pictures of one colour, two of each specimen, and the table that lists them.

    Each further keyword is a column, made from the label and the specimen's number.
    """
    random = np.random.default_rng(0)

    def write(name="lab", colours=COLOURS, specimens=9, **columns):
        rows = [["path", "label", "specimen", *columns]]
        (tmp_path / name).mkdir()
        for taxon, (label, colour) in enumerate(colours.items()):
            for number in range(specimens):
                cells = [make(label, number) for make in columns.values()]
                for view in "ab":
                    file = f"{taxon}-{number}{view}.png"
                    pixels = colour + random.integers(-40, 40, (32, 32, 3))
                    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name / file)
                    rows.append([file, label, f"{name}{taxon}-{number}", *cells])
        with (tmp_path / name / "manifest.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return tmp_path / name / "manifest.csv"

    return write


@pytest.fixture
def colour_plugin(plugin_file):
    """Writes a method that names the nearest mean colour, with more lines in its class."""

    def write(*lines, name="mine", **bodies):
        means = "np.array([images.pixels(i).mean((0, 1)) for i in range(len(images))])"
        colours = f"def colours(self, images): return {means}"
        extra = "\n    ".join(["routines = ('images',)", colours, *lines])
        return plugin_file(name, **_NEAREST_COLOUR | bodies, extra=extra)

    return write
