"""An image is decoded, segmented and turned once."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import harness
from harness.features import preparing


@pytest.fixture
def calls(monkeypatch):
    counted = Counter()
    for real in (preparing.read_sample, preparing.specimen_mask):

        def counting(*arguments, real=real, **options):
            counted[real.__name__] += 1
            return real(*arguments, **options)

        monkeypatch.setattr(preparing, real.__name__, counting)
    return counted


@pytest.fixture
def read(larvae):
    benchmark = harness.load_benchmark("demo", data=larvae)

    def first_three(**settings):
        extraction = harness.Extraction(**benchmark.extraction.params | settings)
        test = harness.fold_views(replace(benchmark, extraction=extraction), 0)[1]
        found = [(test.descriptors(i), test.pixels(i), test.mask(i)) for i in range(3)]
        files = benchmark.unseen(benchmark.folds[0].test)
        return [each[1:] for each in found], lambda: [
            preparing.prepare(file, extraction) for file in files[:3]
        ]

    return first_three


def test_other_descriptor_settings_reuse_the_cut_out_or_else_the_mask(read, calls):
    read()
    assert calls == {"read_sample": 3, "specimen_mask": 3}
    read(step=8, min_contrast=1)
    assert calls == {"read_sample": 3, "specimen_mask": 3}
    read(patches=[48])
    read(subject="specimen")
    assert calls == {"read_sample": 9, "specimen_mask": 3}


@pytest.mark.parametrize(
    "other",
    [{}, {"patches": [32]}, {"masks": "segment"}, {"frame": 161}, {"subject": "image"}],
    ids=str,
)
def test_what_comes_from_the_cache_is_what_preparing_gives(read, other):
    read(), read(**other)
    cached, prepare = read(**other)
    for (pixels, mask), fresh in zip(cached, prepare(), strict=True):
        assert np.array_equal(pixels, fresh.pixels) and np.array_equal(mask, fresh.mask)


def test_cut_outs_stay_within_the_cap(larvae, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_GB", "0.001")
    for fold in range(2):
        train = harness.fold_views(harness.load_benchmark("demo", data=larvae), fold)[0]
        largest = max(train.pixels(i).nbytes for i in range(len(train)))
    usage = {each.stage: each for each in harness.Cache().usage()}
    assert 0 < usage["prepared"].bytes < 0.5e6 + 2 * largest
    assert usage["prepared"].entries < usage["masks"].entries == 36


@pytest.mark.parametrize(("max_side", "kept"), [(None, 0), (5000, 0), (100, 3)])
def test_a_whole_image_is_kept_only_if_it_had_to_be_scaled(read, max_side, kept):
    read(subject="image", frame=None, max_side=max_side)
    assert sum(each.entries for each in harness.Cache().usage() if each.stage == "prepared") == kept
