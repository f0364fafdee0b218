import csv
import io
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from harness import HarnessError, HarnessWarning, Sample
from harness.data.folds import PerClassDraws, SpecimenFolds, check_folds
from harness.digests import digest
from harness.methods.samples import Fingerprint, Fold, Samples

# For each class, each specimen's number of views.
collections = st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=12), min_size=2, max_size=5)


def make_samples(collection, rename=str, reverse=False):
    items, contents = [], {}
    for label, specimens in enumerate(collection):
        for specimen, views in enumerate(specimens):
            for view in range(views):
                path = Path(rename((label, specimen, view)))
                items.append(Sample(path, f"class{label}", rename((label, specimen))))
                contents[path] = Fingerprint(digest(label, specimen, view), 8, 8)
    items = [item.with_fingerprints(contents) for item in items]
    return Samples(items[::-1] if reverse else items)


def made_with_warnings(scheme, samples):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return scheme(samples), " ".join(str(warning.message) for warning in caught)


@given(collection=collections, k=st.integers(2, 6), seed=st.integers(0, 9))
def test_specimen_folds_keep_every_promise(collection, k, seed):
    samples = make_samples(collection)
    assume(samples.n_specimens >= k)
    folds, warned = made_with_warnings(SpecimenFolds(k, seed), samples)
    assert len(folds) == k
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(samples)))
    for fold in folds:
        assert len(fold.train) + len(fold.test) == len(samples)
        assert not set(samples.specimens[fold.train]) & set(samples.specimens[fold.test])
    for label, specimens in enumerate(collection):
        counts = [
            len(set(samples.specimens[f.test][samples.labels[f.test] == label])) for f in folds
        ]
        assert max(counts) - min(counts) <= 1
        assert (min(counts) == 0) == (len(specimens) < k) == (f"class{label}" in warned)


@given(collection=collections, train=st.integers(1, 5), test=st.none() | st.integers(1, 5))
def test_draws_take_whole_specimens_in_the_numbers_asked_for(collection, train, test):
    samples = make_samples(collection)
    folds, warned = made_with_warnings(PerClassDraws(train, test, draws=2), samples)
    for fold in folds:
        for label, specimens in enumerate(collection):
            sides = [
                set(samples.specimens[r][samples.labels[r] == label])
                for r in (fold.train, fold.test)
            ]
            assert not sides[0] & sides[1]
            if len(specimens) >= train + (test or 1):
                assert list(map(len, sides)) == [train, test or len(specimens) - train]
            else:
                assert f"class{label}" in warned
                assert sides[0]


@given(collection=collections)
def test_folds_ignore_names_and_listing_order(collection):
    first, second = make_samples(collection), make_samples(collection, digest, reverse=True)
    assert first.key == second.key
    for scheme in (SpecimenFolds(2), PerClassDraws(1, None, draws=1)):
        [one, *_], [other, *_] = (made_with_warnings(scheme, s)[0] for s in (first, second))
        assert [first.digests[i] for i in one.test] == [second.digests[i] for i in other.test]


def test_draws_differ_from_each_other():
    first, second = PerClassDraws(5, 5, draws=2)(make_samples([[1] * 30] * 2))
    assert set(first.train) != set(second.train)


def test_a_class_without_training_images_is_named():
    samples = make_samples([[1], [1], [1]])
    fold = Fold(np.flatnonzero(samples.labels < 2), np.flatnonzero(samples.labels == 2))
    with pytest.warns(HarnessWarning, match="no training images of class2"):
        check_folds(samples, [fold])


def test_a_publishers_fold_that_splits_a_specimen_is_refused(own_larvae, load):
    view = own_larvae / "images/syn01/set0/Syn01_1-specimen-i002-s000.jpg"
    shutil.move(view, own_larvae / "images/syn01/set1")
    with pytest.raises(HarnessError, match="Syn01_1 is on both sides"):
        load("demo", data=own_larvae)


def test_data_folds_prints_the_assignment(cli, larvae):
    rows = list(csv.DictReader(io.StringIO(cli("data folds demo --data", larvae).out)))
    assert list(rows[0]) == ["path", "label", "specimen", "fold", "role"]
    assert len(rows) == 36 * 3
    for row in rows:
        assert (larvae / row["path"]).is_file()
        assert (row["role"] == "test") == (f"/set{row['fold']}/" in row["path"])
