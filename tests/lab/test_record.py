"""Who decided what, about which picture."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

import harness
from harness import output

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")


@pytest.fixture
def batch(identified, tmp_path, monkeypatch):
    """A lab's own folder, in which `batch(name, place)` identifies one photograph as S1/a.jpg."""
    (folder := tmp_path / "ann-xq7/lab").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(Path, "home", lambda: folder.parent)

    def identify(name, place, table=None):
        Path(name, "S1").mkdir(parents=True, exist_ok=True)
        shutil.copy(
            sorted((identified / "new").rglob("*-specimen*.jpg"))[place], f"{name}/S1/a.jpg"
        )
        Path(name, "S1/broken.jpg").write_bytes(name.encode())
        model = identified / "larvae.model"
        harness.predict(model, name, specimen="image", output=table or f"{name}.csv")

    Path("fixed.csv").write_text("specimen,label\nS1/a.jpg,Perla\n")
    return identify


@pytest.mark.parametrize("file", ["decisions.csv", "reviewed.csv"])
def test_decisions_hold_for_their_own_pictures_alone(cli, batch, rows_of, file):
    batch("spring", 0), batch("autumn", 5)
    harness.report("spring.csv", "first", corrections="fixed.csv")
    outcome = cli(f"report autumn.csv --output other --corrections first/{file}")
    assert outcome.refused(file, "another batch", "other photographs for S1/a.jpg")
    Path("spring.csv").write_text(Path("spring.csv").read_text().replace(",S1/a.jpg,", ",7,"))
    harness.report("spring.csv", "renamed", corrections=f"first/{file}")
    assert rows_of(Path("renamed/specimens.csv"))[0]["taxon"] == "Perla"


def test_a_decision_from_before_the_sample_was_taken_is_refused(cli, batch):
    batch("autumn", 0)
    Path("old.csv").write_text("specimen,label,determined_on\nS1/a.jpg,Perla,2024-05-20")
    command = "report autumn.csv --output out --corrections old.csv --samples samples.csv"
    Path("samples.csv").write_text("sample,date\nS1,2024-09")
    assert cli(command).refused("old.csv", "before the sample was taken")
    Path("samples.csv").write_text("sample,date\nS1,2024-05-20/06-02")
    assert cli(command).status == 0


def test_a_replaced_photograph_passes_for_the_old_one_nowhere(cli, batch, larvae):
    batch("spring", 0)
    harness.report("spring.csv", "first", corrections="fixed.csv")
    Image.open("spring/S1/a.jpg").rotate(180).save("spring/S1/a.jpg")
    assert cli("review spring.csv --output page.html").refused("replaced", "S1/a.jpg")
    assert cli("report spring.csv --output out --corrections fixed.csv").refused("replaced")
    written = harness.report("spring.csv", "out", corrections="first/decisions.csv")
    assert "reviewed.csv" not in [file.name for file in written]
    train = "train --method majority --dataset demo --output m --add first/reviewed.csv --data"
    assert cli(train, larvae).refused("replaced", "a.jpg")


def test_a_tables_companion_is_not_given_to_another_batch(batch):
    batch("spring", 0, "names.csv"), batch("spring", 0, "names.xlsx")
    before = Path("names.details").read_bytes()
    with pytest.raises(harness.HarnessError, match=r"belongs to names\.csv"):
        batch("autumn", 5, "names.xlsx")
    assert Path("names.details").read_bytes() == before


def test_another_batchs_report_is_not_replaced(cli, batch):
    batch("spring", 0), batch("autumn", 5)
    harness.report("spring.csv", "out")
    assert cli("report autumn.csv --output out").refused("another batch")


@pytest.mark.parametrize("place", [".", "../.."], ids=["at home", "elsewhere"])
def test_what_is_sent_has_no_folder_of_the_users(batch, rows_of, place):
    batch("spring", 0)
    harness.review("spring.csv", page := Path(place, "page.html"))
    written = harness.report("spring.csv", out := Path(place, "out"), corrections="fixed.csv")
    assert [f for f in (Path("spring.csv"), page, *written) if b"-xq" in f.read_bytes()] == []
    [row] = rows_of(out / "reviewed.csv")
    assert (out / row["path"]).read_bytes() == Path("spring/S1/a.jpg").read_bytes()


@pytest.mark.parametrize("moves", [1, 4, 9])
def test_a_report_that_fails_half_way_leaves_the_earlier_one_whole(batch, monkeypatch, moves):
    def contents():
        return {file.name: file.read_bytes() for file in Path("out").iterdir()}

    def move(source, target, calls=iter(range(99))):  # noqa: B008
        if next(calls) == moves:
            raise OSError(28, "No space left on device")
        source.replace(target)

    batch("spring", 0)
    harness.report("spring.csv", "out")
    before = contents()
    monkeypatch.setattr(output, "_move", move)
    with pytest.raises(harness.HarnessError, match="No space"):
        harness.report("spring.csv", "out", corrections="fixed.csv")
    assert contents() == before


def test_an_unsure_answer_that_an_earlier_harness_called_ok_waits(names, rows_of, tmp_path):
    row = next(row for row in rows_of(names) if row["status"] == "ok")
    sure = f"{row['path']},{row['specimen']},{row['label']},{row['confidence']}"
    names.write_text(names.read_text().replace(sure, sure.replace(row["confidence"], "0.35")))
    harness.report(names, tmp_path / "out")
    taxa = {
        (r["sample"], r["specimen"]): r["taxon"] for r in rows_of(tmp_path / "out/specimens.csv")
    }
    assert taxa[row["sample"], row["specimen"]] == "needs review"
