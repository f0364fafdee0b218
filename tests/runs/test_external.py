import pytest

import harness


@pytest.fixture
def lines(larvae):
    """Right on every test image but those of syn03."""
    rows = [
        a for a in harness.load_benchmark("demo", data=larvae).assignments() if a.role == "test"
    ]
    scores = {"syn01": "0.1,2.5,-1", "syn02": "3e0,0,1", "syn03": "1,0,0.5"}
    return ["path,fold,syn02,SYN01,syn03", *(f"{a.path},{a.fold},{scores[a.label]}" for a in rows)]


@pytest.fixture
def bring(cli, larvae, tmp_path):
    def imported(lines, name="matlab-net"):
        (tmp_path / "scores.csv").write_text("\n".join(lines))
        command = f"results import-scores --name {name} --dataset demo --json --data"
        return cli(command, larvae, tmp_path / "scores.csv")

    return imported


def test_scores_from_elsewhere_are_ranked_and_marked(cli, larvae, lines, bring):
    [run] = bring(lines).json
    harness.evaluate("majority", "demo", data=larvae)
    first, second = cli("leaderboard --format json").json
    assert (first["id"], first["marks"], first["outdated"]) == (run["id"], ["external"], False)
    assert (first["accuracy"], second["rank"]) == (pytest.approx(2 / 3), 2)
    european = [line.replace(",", ";").replace("2.5", "2,5") for line in lines]
    elsewhere = [european[0], *("C:\\data\\" + line.replace("/", "\\") for line in european[:0:-1])]
    assert bring(elsewhere).json[0]["id"] == run["id"]


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda lines: lines[:-1], "lacks test images of fold 2"),
        (lambda lines: [*lines, lines[1]], "line 38 repeats"),
        (
            lambda lines: [*lines[:-1], lines[-1].replace(",2,", ",1,")],
            "not a test image of fold 1",
        ),
        (lambda lines: [*lines, "other.jpg,0,1,2,3"], "not an image of this dataset"),
        (lambda lines: [line.replace("2.5", "NaN") for line in lines], "finite number"),
        (lambda lines: [lines[0].replace("syn03", "third"), *lines[1:]], "column 'syn03'"),
    ],
)
def test_scores_that_do_not_fit_the_folds_are_refused_whole(lines, bring, change, phrase):
    assert bring(change(lines)).refused(phrase)
    assert harness.Store().runs() == []


def test_they_cannot_pass_for_an_installed_method(lines, bring):
    assert bring(lines, name="LDC").refused("installed method")


def test_a_file_for_each_fold_makes_one_run(larvae, lines, bring, tmp_path):
    files = [tmp_path / f"{fold}.csv" for fold in range(3)]
    for fold, file in enumerate(files):
        file.write_text("\n".join([lines[0], *lines[1 + 12 * fold : 13 + 12 * fold]]))
    run = harness.import_scores(files, "matlab-net", harness.load_benchmark("demo", data=larvae))
    assert (run.status, run.id) == ("complete", bring(lines).json[0]["id"])
    assert "1 of 3 folds" in bring(lines[:13]).err
