import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import harness
from harness.digests import digest
from harness.features import preparing

CONTRACT = (
    "id method dataset protocol params status n_images n_specimens n_classes copy accuracy "
    "balanced_accuracy"
)


@pytest.mark.real_workers
def test_a_run_is_stored_whole_and_a_repeat_does_no_work(cli, larvae, monkeypatch):
    command = "run --method ldc --dataset demo --json --data"
    [first] = cli(command, larvae).json
    assert set(CONTRACT.split()) < set(first)
    assert (first["status"], first["cached"], first["copy"]) == ("complete", False, "synthetic")
    assert (first["n_images"], first["n_specimens"], first["n_classes"]) == (36, 18, 3)
    assert first["accuracy"] == pytest.approx(np.mean([f["accuracy"] for f in first["folds"]]))
    cold, warm = ({stage["name"]: stage for stage in fold["stages"]} for fold in first["folds"][:2])
    assert (cold["descriptors"]["cached"], warm["descriptors"]["cached"]) == (False, True)
    assert warm["descriptors"]["saved_seconds"] > 0
    fold = first["folds"][0]
    assert set(fold["choices"]) == {"C", "location_weight"}
    assert fold["peak_bytes"] > 10**7
    assert {"numpy", "specimen-harness"} < set(fold["provenance"]["versions"])
    assert "location_weight=" in cli("show", first["id"][:6]).out

    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setattr(Image.Image, "load", None)
    assert cli(command, larvae).json == [first | {"cached": True}]


def test_scores_are_stored_against_the_right_images(larvae, plugin_file):
    plugin = plugin_file(
        scores="return [images.pixels(i).mean((0, 1)) for i in range(len(images))]"
    )
    [run] = harness.evaluate("mine", "demo", data=larvae, folds=[1], plugins=[plugin])
    benchmark = harness.load_benchmark("demo", data=larvae)
    files = {str(sample.path): sample for sample in benchmark.samples.items}
    expected = [
        preparing.prepare(
            files[str(larvae / run.board.paths[row])], benchmark.extraction
        ).pixels.mean((0, 1))
        for row in run.board.folds[1]["test"]
    ]
    assert np.allclose(harness.Store().scores(run.id, 1).values, expected, atol=0.1)


@pytest.mark.filterwarnings("ignore:Fold 0 has no training images")
def test_columns_are_the_training_classes_and_ties_go_to_the_first(own_larvae, plugin_file):
    for fold in (1, 2):
        shutil.rmtree(own_larvae / f"images/syn01/set{fold}")
    [run] = harness.evaluate("mine", "demo", data=own_larvae, folds=[0], plugins=[plugin_file()])
    assert harness.Store().scores(run.id, 0).classes.tolist() == [1, 2]
    assert set(run.folds[0].predicted) == {1}


def test_a_method_cannot_see_the_answers(larvae, views):
    benchmark = harness.load_benchmark("demo", data=larvae)
    assert not {"labels", "specimens", "paths", "classes"} & set(dir(views[1]))
    assert "syn0" not in json.dumps(views[1], default=lambda o: getattr(o, "__dict__", None))
    specimens = benchmark.samples.specimens[benchmark.scoring_order(benchmark.folds[0].test)]
    assert np.count_nonzero(np.diff(specimens) == 0) < 4


def test_identity_ignores_paths_names_and_unused_files(larvae, own_larvae, load):
    for path in [*own_larvae.rglob("*-specimen-*")]:
        specimen, rest = path.name.split("-specimen-")
        path.rename(path.with_name(f"{digest(specimen)}-specimen-{rest.replace('i001', 'i009')}"))
    (own_larvae / "notes.txt").write_text("unused")
    assert load("demo", data=own_larvae).board_id == load("demo", data=larvae).board_id


@pytest.mark.parametrize("pattern", ["*.jpg", "*.seg.png"])
def test_an_edit_in_place_is_noticed(own_larvae, load, monkeypatch, pattern):
    monkeypatch.setattr("harness.digests._SETTLED_NS", 0)
    before, path = load("demo", data=own_larvae), next(own_larvae.rglob(pattern))
    status, content = path.stat(), path.read_bytes()
    place = 15 if path.suffix == ".jpg" else len(content) - 1  # its density, or a last checksum
    path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load("demo", data=own_larvae).board_id != before.board_id
    train, _ = harness.fold_views(before, 0)
    with pytest.raises(harness.HarnessError, match=r"changed while|Cannot decode"):
        train.descriptor_counts()


def test_unchanged_files_are_not_read_again(larvae, load, monkeypatch):
    monkeypatch.setattr("harness.digests._SETTLED_NS", 0)
    first = load("demo", data=larvae)
    monkeypatch.setattr("harness.data.contents.content_digest", None)
    assert load("demo", data=larvae).board_id == first.board_id


def test_images_without_a_mask_are_segmented_not_dropped(own_larvae, views):
    masks = sorted(own_larvae.rglob("*.seg.png"))
    Image.new("1", (320, 240)).save(masks[0])
    for mask in masks[1:]:
        mask.unlink()
    train, _ = harness.fold_views(harness.load_benchmark("demo", data=own_larvae), 0)
    ratios = train.descriptor_counts() / views[0].descriptor_counts()
    assert ratios.min() > 0.8
    assert ratios.max() < 1.3


def test_the_rest_of_a_partial_run_is_added_and_force_repeats_it(larvae):
    def run(**options):
        [result] = harness.evaluate("majority", "demo", data=larvae, **options)
        return result

    partial, complete = run(folds=[1]), run()
    assert (partial.status, complete.status, complete.cached) == ("partial", "complete", False)
    assert complete.folds[1].seconds == partial.folds[0].seconds
    forced = run(folds=[1], force=True)
    assert (forced.status, forced.cached) == ("complete", False)
    assert forced.folds[1].seconds != partial.folds[0].seconds


def test_editing_a_plugin_outdates_its_runs_and_cache_until_it_is_rerun(cli, larvae, plugin_file):
    def run(label):
        plugin = plugin_file(
            fit=f"self.label_ = train.workspace.cached('label', train.key, lambda: {label})",
            scores="return np.eye(3)[[self.label_] * len(images)]",
        )
        return plugin, lambda **o: harness.evaluate(
            "mine", "demo", data=larvae, plugins=[plugin], **o
        )[0]

    old = run(1)[1]()
    plugin, rerun = run(2)
    [row] = cli("leaderboard --format json --plugin", plugin).json
    assert (row["id"], row["outdated"]) == (old.id, True)
    new = rerun(jobs=16)
    assert (set(old.folds[0].predicted), set(new.folds[0].predicted)) == ({1}, {2})
    assert new.folds[0].provenance["threads"] == 8
    [row] = cli("leaderboard --format json --plugin", plugin).json
    assert (row["id"], row["outdated"]) == (new.id, False)


@pytest.mark.parametrize(
    "option",
    [
        {"protocol": "lin2013"},
        {"protocol": "nonsense"},
        {"group_by": "nothing"},
        {"specimen": "image"},
        {"data": "elsewhere"},
        {"encoding": "cp1250"},
    ],
)
def test_a_loaded_benchmark_refuses_options_that_it_was_not_loaded_with(larvae, tmp_path, option):
    benchmark, [name] = harness.load_benchmark("demo", data=larvae), option
    jobs = [
        lambda: harness.evaluate("majority", benchmark, **option),
        lambda: harness.train("majority", benchmark, tmp_path / "model", **option),
        lambda: harness.study("leakage", "majority", benchmark, **option),
    ]
    for job in jobs:
        with pytest.raises(harness.HarnessError, match=f"not loaded with {name}="):
            job()
    assert harness.Store().runs() == []


def test_a_loaded_benchmark_accepts_the_options_that_it_was_loaded_with(larvae):
    options = {"data": larvae, "protocol": "Lin-2013"}
    benchmark = harness.load_benchmark("demo", **options)
    [run] = harness.evaluate("majority", benchmark, folds=[0], **options)
    assert run.spec.protocol == "lin2013"
