"""Subsets and batches of images, cache scopes, and scores out of fold."""

import numpy as np
import pytest

import harness
from harness.methods import sources


def test_a_subset_has_the_same_images_in_the_order_asked_for(views):
    test = views[1]
    few = test.subset([5, 2])
    assert [few.descriptors(i).values.sum() for i in (0, 1)] == [
        test.descriptors(i).values.sum() for i in (5, 2)
    ]
    assert few.key != test.key == test.subset(slice(None)).key
    assert [len(test.subset(rows)) for rows in (np.arange(12) > 8, [], 3)] == [3, 0, 1]


def test_a_training_subset_is_a_fold_with_the_classes_that_are_left(views):
    train = views[0]
    rest = train.subset(train.labels > 0)
    assert rest.classes == train.classes[1:]
    assert rest.labels.tolist() == (train.labels[train.labels > 0] - 1).tolist()
    assert rest.specimens.tolist() == np.arange(8).repeat(2).tolist()
    with pytest.raises(ValueError, match="order of their specimens"):
        train.subset([9, 0])


def test_held_out_images_have_no_labels_and_no_telling_order(views):
    train = views[0]
    images, order = train.held_out(slice(None))
    assert not hasattr(images, "labels") and not hasattr(images, "specimens")
    assert sorted(order) == list(range(24)) and np.any(np.diff(train.specimens[order]) < 0)
    assert np.array_equal(images.pixels(3), train.pixels(order[3]))


def test_groups_of_views_follow_a_subset_and_tell_nothing_else(views):
    train, test = views
    assert train.groups.tolist() == train.specimens.tolist()
    assert test.groups.tolist() == list(range(len(test)))
    grouped = test.subset(slice(5)).grouped(["syn03_9", "syn01_2", "syn03_9", "syn02_1", "syn01_2"])
    assert grouped.groups.tolist() == [0, 1, 0, 2, 1]
    assert grouped.subset([1, 3, 4]).groups.tolist() == [0, 1, 0]
    assert grouped.key != test.subset(slice(5)).key
    assert train.held_out(slice(4))[0].groups.tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="one value for each"):
        test.grouped([0])


def test_batches_give_each_image_once_in_the_order_asked_for(larvae):
    train, _ = harness.fold_views(harness.load_benchmark("demo", data=larvae), 0, threads=2)
    assert [len(batch.rows) for batch in train.batches(10)] == [10, 10, 4]
    first, second = train.batches(2, [7, 1, 4])
    assert (first.rows.tolist(), second.rows.tolist()) == ([7, 1], [4])
    assert np.array_equal(first.pixels[1], train.pixels(1))
    assert np.array_equal(second.masks[0], train.mask(4))


class Careless(harness.Method):
    """All its cache keys are the same."""

    value: int = 1

    def fit(self, train):
        self.seen_ = train.workspace.cached("mine", "key", lambda: [self.answer(), len(train)])

    def scores(self, images):
        return images.workspace.cached("scores", "key", lambda: self.seen_)

    def answer(self):
        return self.value


def answering(answer):
    """One class defined again, as in a notebook."""

    class Other(Careless):
        def answer(self):
            return answer

    return Other


def test_methods_on_one_pair_of_views_never_get_each_others_results(views):
    train, test = views
    tried = [Careless(), Careless(value=2), answering(3)(), answering(4)()]
    for method in tried:
        method.fit(train=train)
    assert [method.scores(test)[0] for method in tried] == [1, 2, 3, 4]


def test_a_refit_gets_nothing_of_the_earlier_fit_and_a_repeat_gets_all(views):
    train, test = views
    method = Careless()
    method.fit(train)
    assert method.scores(test) == [1, 24]
    method.fit(train.subset(slice(8)))
    assert method.scores(test) == [1, 8]
    method.answer = None
    method.fit(train)
    assert method.scores(test) == [1, 24]


class Recalling(harness.Method):
    """Scores 1 for class 0 if it has seen the image, and for class 1 the image's brightness."""

    def fit(self, train):
        self.seen_ = [train.pixels(i).sum() for i in range(len(train))]
        train.workspace.choices["inner"] = 1
        FITS.append(len(train))

    def scores(self, images):
        sums = [images.pixels(i).sum() for i in range(len(images))]
        return [[each in self.seen_, each, len(self.seen_)] for each in sums]


FITS = []


def test_out_of_fold_scores_come_from_copies_that_never_saw_the_specimen(views):
    train, method = views[0], Recalling()
    FITS.clear()
    rows, scores = harness.out_of_fold_scores(method, train, folds=4)
    assert rows.tolist() == list(range(24))
    assert scores.tolist() == [[0, train.pixels(i).sum(), 18] for i in rows]
    assert (method.fitted_state(), train.workspace.choices) == ({}, {})
    assert np.array_equal(harness.out_of_fold_scores(method, train, folds=4).scores, scores)
    assert FITS == [18] * 4, "the second call finds them in the cache"


def test_a_classs_only_specimen_is_never_held_out(views):
    train = views[0]
    first = [train.specimens[train.labels == label][0] for label in range(3)]
    lonely = train.subset((train.labels > 0) | (train.specimens == first[0]))
    rows, _ = harness.out_of_fold_scores(Recalling(), lonely)
    assert rows.tolist() == np.flatnonzero(lonely.labels > 0).tolist()
    with pytest.raises(harness.MethodError, match="two training specimens"):
        harness.out_of_fold_scores(Recalling(), train.subset(np.isin(train.specimens, first)))


def test_holders_whose_members_differ_share_no_results(views):
    class Holder(Careless):
        members: harness.Members = harness.Members("majority")

        def answer(self):
            return self.members[0].method.value

    holders = [Holder(members=[Careless(value=value)]) for value in (5, 6)]
    for holder in holders:
        holder.fit(views[0])
    assert [holder.seen_[0] for holder in holders] == [5, 6]


@pytest.mark.parametrize(("room", "reads"), [(10**9, [0, 1]), (1, [0, 1, 1])])
def test_images_in_memory_are_read_once_while_there_is_room(views, monkeypatch, room, reads):
    monkeypatch.setattr(sources, "_HELD_BYTES", room)
    train, read = views[0], []
    watched = train.mapped([("watched", lambda found: read.append(found.xy.sum()) or found)])
    held = watched.in_memory()
    for i in (0, 1, 0, 1):
        found = held.descriptors(i)
        assert np.array_equal(found.values, train.descriptors(i).values)
        found.values[:] = 0
    assert read == [train.descriptors(i).xy.sum() for i in reads]
    assert held.key == watched.key
