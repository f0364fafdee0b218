"""Training on mixed ranks, and on corrected labels."""

import json
import re
import shutil

import pytest

import harness

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
LOADING = {"specimen": "image", "protocol": "whole-image"}
TAXONOMY = "label,family\nBaetis,Baetidae\nCloeon,Baetidae\nElmis,Elmidae\n"


@pytest.fixture
def train(write_colours, plugin_file, tmp_path):
    """Each class is so many pictures of each colour. Gives the model's specimens in each class."""
    source, photos = write_colours(tmp_path / "source", 70), tmp_path / "photos"
    (tmp_path / "taxa.csv").write_text(TAXONOMY)
    colours = "np.array([{0}.pixels(i).mean(axis=(0, 1)) for i in range(len({0}))])".format
    means = f"[{colours('train')}[train.labels == c].mean(axis=0) for c in range(self.n_)]"
    nearest = f"return -np.linalg.norm({colours('images')}[:, None] - self.means_, axis=2)"
    plugin = plugin_file(fit=f"self.means_ = np.array({means})", scores=nearest)

    def trained(classes=None, **more):
        for name, colours in (classes or {}).items():
            (photos / name).mkdir(parents=True)
            for colour, count in colours.items():
                for file in sorted((source / colour).iterdir())[:count]:
                    file.rename(photos / name / f"{colour}{file.name}")
        more |= {"taxonomy": tmp_path / "taxa.csv", **LOADING}
        model = harness.train("mine", photos, tmp_path / "model", plugins=[plugin], **more)
        return dict(zip(model.classes, model.training["specimens"], strict=True))

    return trained


def test_a_family_of_trained_genera_is_not_learned(train):
    genera = {"Baetis": {"red": 9}, "Cloeon": {"green": 9}}
    assert train(genera | {"Baetidae": {"red": 20, "green": 20}}) == {"Baetis": 9, "Cloeon": 9}


def test_a_familys_other_genera_are_learned_as_the_family(train):
    found = train(
        {"Baetis": {"red": 20}, "Elmis": {"blue": 9}, "Baetidae": {"red": 20, "green": 25}}
    )
    assert (found["Baetis"], found["Baetidae"]) == (20, pytest.approx(26, abs=3))


def test_spellings_are_one_class_and_a_few_of_a_species_join_their_genus(train):
    classes = {"Baetis": {"red": 20}, "Baetis sp.": {"red": 3}, "Baetis niger": {"red": 2}}
    classes |= {"Elmis larva": {"blue": 6}, "Elmis adult": {"green": 6}}
    assert train(classes) == {"Baetis": 25, "Elmis adult": 6, "Elmis larva": 6}


def test_the_suspects_page_corrects_the_training_set(cli, train, tmp_path):
    train({"Baetis": {"red": 9, "blue": 2}, "Elmis": {"blue": 9}, "Sialis": {"green": 1}})
    [run] = harness.evaluate("background", tmp_path / "photos", **LOADING)
    last = harness.suspects(run)[-1]
    assert (last.label, last.is_judged, last.is_doubted) == ("Sialis", False, False)
    cli("suspects", run.id, "--data", tmp_path / "photos", "--output", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    one, other = json.loads(re.search(r'application/json">(.*?)</script', page)[1])["cases"]

    def corrected(*rows):
        lines = [f"{case['specimen']},{label},{case['picture']}" for case, label in rows]
        (tmp_path / "fixed.csv").write_text("\n".join(["specimen,label,picture", *lines]))
        return train(corrections=[tmp_path / "fixed.csv"])

    wanted = {"Baetis": 9, "Elmis": 10, "Sialis": 1}
    assert corrected((one, "elmis sp."), (other, "unknown")) == wanted
    shutil.move(tmp_path / "photos" / one["specimen"], tmp_path / "photos/Elmis/moved.png")
    assert corrected((one, "Elmis"), (other, "debris")) == wanted
    with pytest.raises(harness.HarnessError, match=r"(?s)no such photograph.*nearly Elmis"):
        corrected((one, "Elmiss"), (other | {"picture": "p" + "0" * 15}, "Elmis"))


def test_classes_that_only_look_like_one_name_stay_apart(train):
    names = "Baetis male", "Baetis female", "Ford Focus 2012", "Ford Mustang 2007"
    assert train({name: {"red": 3} for name in names}) == dict.fromkeys(names, 3)
