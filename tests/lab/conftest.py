import csv
import shutil
import warnings

import numpy as np
import pytest
import small_survey
from PIL import Image

import harness

TAXONOMY = """label,genus,family,order,tolerance
syn01,Baetis,Baetidae,Ephemeroptera,4
syn02,Cloeon,Baetidae,Ephemeroptera,
syn03,Elmis,Elmidae,Coleoptera,6
"""


@pytest.fixture(scope="session")
def identified(larvae, tmp_path_factory):
    """A model, and its predictions for new larvae at two sites, a stone and a broken file."""
    folder = tmp_path_factory.mktemp("identified")
    (folder / "taxonomy.csv").write_text(TAXONOMY)
    new = harness.write_synthetic(folder / "new", taxa=3, specimens=9, images=18, seed=5)
    stone = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)
    Image.fromarray(stone).resize((640, 480), Image.Resampling.BICUBIC).save(new / "stone.png")
    (new / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    photos = sorted(new.rglob("*.jpg"), key=lambda path: path.name)[:-1]
    rows = [
        f"{path.relative_to(folder)},{n // 2 % 5:03},{['Mill', 'Weir'][n // 10]},31.5.2026"
        for n, path in enumerate(photos)
    ]
    rows += ["new/stone.png,=1+1,Weir,31.5.2026", "new/broken.jpg,<b>,Weir,31.5.2026"]
    (folder / "june.csv").write_text("\n".join(["path,specimen,site,date", *rows]))
    settings = {"words": 32, "step": 8, "masks": "segment"}
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("HARNESS_HOME", str(folder / "home"))
        model, taxonomy = folder / "larvae.model", folder / "taxonomy.csv"
        harness.train("llc", "demo", model, data=larvae, settings=settings, taxonomy=taxonomy)
        harness.predict(model, folder / "june.csv", output=folder / "names.csv")
    return folder


@pytest.fixture
def names(identified, tmp_path):
    """The predictions and their companion, to edit."""
    shutil.copy(identified / "names.details", tmp_path)
    return tmp_path / shutil.copy(identified / "names.csv", tmp_path)


@pytest.fixture
def rows_of():
    def read(path):
        return list(csv.DictReader(path.read_text("utf-8").splitlines()))

    return read


@pytest.fixture
def by_hand(cli, tmp_path):
    def report(
        corrections="specimen,label\n",
        *more,
        predictions=small_survey.BY_HAND,
        taxonomy=small_survey.TAXONOMY,
    ):
        texts = {"names": predictions, "fixed": corrections, "taxonomy": taxonomy}
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text, "utf-8")
        return cli(
            *("report", tmp_path / "names.csv", "--corrections", tmp_path / "fixed.csv"),
            *("--taxonomy", tmp_path / "taxonomy.csv", "--output", tmp_path / "out", *more),
        )

    return report
