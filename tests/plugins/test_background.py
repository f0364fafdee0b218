import numpy as np
import pytest
from PIL import Image

import harness
from harness_methods.controls import describe_background


@pytest.fixture
def lit_by_taxon(own_larvae):
    """Each taxon was photographed on its own colour."""
    rng = np.random.default_rng(0)
    for mask_path in own_larvae.rglob("*.seg.png"):
        [photo] = own_larvae.rglob(mask_path.name.replace(".seg.png", ".jpg"))
        pixels = np.array(Image.open(photo))
        mask = np.array(Image.open(mask_path).resize(pixels.shape[1::-1])) > 0
        pixels[~mask] = np.roll([60, 120, 200], int(photo.parents[1].name[-1])) + rng.integers(9)
        Image.fromarray(pixels).save(photo, quality=95)
    return own_larvae


def test_it_sees_nothing_of_the_animal_or_its_outline():
    pixels, masks = np.full((60, 90, 3), (60, 120, 200), np.uint8), np.zeros((2, 60, 90), bool)
    masks[0, 20:40, 10:80] = masks[1, 10:50, 40:50] = True
    noise = np.random.default_rng(0).integers(256, size=pixels.shape, dtype=np.uint8)
    first, second = (describe_background(np.where(m[..., None], noise, pixels), m) for m in masks)
    assert np.array_equal(first, second)
    assert first[:3].tolist() == [60, 120, 200]


def test_it_reads_the_frames_corners_which_the_cut_out_lacks(own_larvae):
    for photo in own_larvae.rglob("*.jpg"):
        pixels = np.array(Image.open(photo))
        pixels[:12, :12] = np.roll([250, 20, 20], int(photo.parents[1].name[-1]))
        Image.fromarray(pixels).save(photo, quality=95)
    [run] = harness.evaluate("background", "demo", data=own_larvae)
    assert run.score() == 1


def test_train_gives_the_control_and_chance_beside_the_model(lit_by_taxon, cli, tmp_path):
    words = "train --method majority --dataset demo --output", tmp_path / "model", "--data"
    said = cli(*words, lit_by_taxon).out
    assert "nothing of the animal: 100.0% per image, 100.0% per specimen" in said
    figures = harness.load_model(tmp_path / "model").validation
    assert figures["chance"] == {name: figures[name] for name in figures["chance"]}
    assert figures["chance"]["specimen_accuracy"] == pytest.approx(1 / 3)


def test_train_names_each_taxon_that_it_never_gets_right(larvae, cli, tmp_path):
    words = "train --method majority --dataset demo --output", tmp_path / "model", "--data"
    recalls = {row["taxon"]: row["recall"] for row in cli(*words, larvae, "--json").json["taxa"]}
    missed = ", ".join(name for name, recall in recalls.items() if recall == 0)
    assert missed
    assert f"Never named rightly in this validation: {missed}." in cli(*words, larvae).out


def test_it_finds_a_telling_background_until_that_is_blanked(lit_by_taxon, cli):
    seen, blanked = harness.evaluate(
        "background", "demo", data=lit_by_taxon, settings="blank_background=false,true"
    )
    assert (seen.score(), blanked.score()) == pytest.approx((1, 1 / 3))
    assert seen.spec.marks == ["background only"]
    board = " ".join(cli("leaderboard").out.split())
    assert "the background alone scores 100.0, and chance is 33.3. A figure well above" in board


def test_blanking_leaves_every_method_nothing_of_the_background(larvae):
    benchmark = harness.load_benchmark("demo", data=larvae)
    train = harness.fold_views(benchmark, 0)[0]
    blanked = harness.make_method("llc", benchmark, settings={"blank_background": True}).view(train)
    mask = train.mask(0)
    assert np.array_equal(blanked.mask(0), mask)
    assert np.all(blanked.pixels(0)[~mask] == 128)
    assert np.mean(blanked.pixels(0)[mask] == train.pixels(0)[mask]) > 0.6
    assert not np.array_equal(blanked.descriptors(0).values, train.descriptors(0).values)


def test_whole_images_have_no_background_to_blank(cli, larvae):
    words = "run --method llc --dataset demo --set subject=image --set blank_background=true --data"
    assert cli(words, larvae).refused("blank_background needs masks", "subject=specimen")
