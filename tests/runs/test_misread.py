from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import harness
from harness.data.fingerprints import content_digest
from harness.methods.samples import Samples
from harness.runs.identity import board_of
from harness.runs.plan import make_plan
from harness_leaderboard.versions import outdated_ids


def test_a_run_on_misread_masks_is_not_reused_and_is_marked_as_outdated(tmp_path):
    for n in range(6):
        folder = tmp_path / "photos" / "ab"[n % 2]
        folder.mkdir(parents=True, exist_ok=True)
        labels = np.pad(np.tile(np.uint8([1, 2]), (20, 10)), 10)
        Image.fromarray(labels * 100 + n).save(folder / f"{n}.jpg")
        Image.fromarray(labels).save(folder / f"{n}.seg.png")
    with pytest.warns(harness.HarnessWarning, match="more than two values"):
        now = harness.load_benchmark(tmp_path / "photos", specimen="image")
    by_content = {p: f._replace(digest=content_digest(p)) for p, f in now.samples.contents.items()}
    former = replace(now, samples=Samples(now.samples.items, by_content))
    [old] = make_plan("majority", former).runs
    harness.Store().add_failure(old, board_of(former), 0, "It stands for any stored run.")
    with pytest.warns(harness.HarnessWarning, match=f"outdated: {old.id[:8]}"):
        [new] = harness.evaluate("majority", now, folds=[0])
    assert new.id != old.id and not new.cached
    assert outdated_ids(harness.Store().runs(), {}, None) == {old.id}
