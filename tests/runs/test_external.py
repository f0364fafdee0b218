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
    def imported(lines, *more, name="matlab-net"):
        (tmp_path / "scores.csv").write_text("\n".join(lines))
        command = f"results import-scores --name {name} --dataset demo --json --data"
        return cli(command, larvae, tmp_path / "scores.csv", *more)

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
    assert "1 of 3 folds" in bring(lines[:13], name="part").err


def test_seeds_are_one_row_at_their_mean_and_a_second_import_must_say_what_it_is(cli, lines, bring):
    def board():
        rows = cli("leaderboard --format json").json
        return [(row["seeds"], round(row["accuracy"], 3), row["settings_tried"]) for row in rows]

    faultless = [line.replace("1,0,0.5", "1,0,5") for line in lines]
    bring(lines)
    assert bring(faultless).refused("--seed 1", "--seed 0", "--name")
    assert bring(faultless, "--seed", 1).json[0]["seed"] == 1
    assert board() == [([0, 1], 0.833, 1)]
    bring(faultless, "--seed", 0)
    assert board() == [([0, 1], 1, 2)]
    bring(lines, "--seed", 0)
    assert board() == [([0, 1], 0.833, 2)]


def _headed(pattern):
    return ",".join(pattern.format(name) for name in ("syn02", "syn01", "syn03"))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (f",path,fold,{_headed('{}')}", "{n},{path},{fold},{scores}"),
        (f",{_headed('prob_{}')}", "{path},{scores}"),
        (f'"",{_headed("{}")},"rowIndex","Resample"', '"{path}",{scores},{n},"Fold{next}"'),
        (_headed("{}"), '"{path}",{scores}'),
        (f"path,fold,.pred_class,{_headed('.pred_{}')}", "{path},Fold0{next},syn01,{scores}"),
        (f"Row,fold,{_headed('{}_score')},loss", "{path},{next},{scores},99.5"),
        (f"path,{_headed('P({})')}", "{path},{scores}"),
    ],
    ids=["pandas", "indexed", "caret", "write.table", "tidymodels", "MATLAB", "brackets"],
)
def test_scores_are_read_as_other_programs_write_them(lines, bring, header, row):
    cells = (line.split(",", 2) for line in lines[1:])
    rows = [
        row.format(n=n, path=path, fold=fold, next=int(fold) + 1, scores=scores)
        for n, (path, fold, scores) in enumerate(cells)
    ]
    assert bring([header, *rows]).json[0]["id"] == bring(lines).json[0]["id"]


def test_two_sets_of_scores_are_refused(lines, bring):
    header = f"path,fold,{_headed('prob {}')},{_headed('logit {}')}"
    assert bring([header, *(f"{line},1,2,3" for line in lines[1:])]).refused("logit syn01 and prob")
