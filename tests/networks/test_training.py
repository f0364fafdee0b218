import threading

import numpy as np
import pytest

import harness
from harness.state.cache import Cache

torch = pytest.importorskip("torch")
nn = torch.nn

PLUGIN = """
from torch import nn
from harness import NetworkMethod, hookimpl

class Small(NetworkMethod):
    name = "small"
    side: int = 32
    epochs: int = 3
    batch: int = 8
    dropout: float = 0.0

    def network(self, n_classes):
        return nn.Sequential(
            *(nn.Conv2d(3, 8, 5, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveMaxPool2d(2)),
            *(nn.Flatten(), nn.Dropout(self.dropout), nn.Linear(32, n_classes)),
        )

@hookimpl
def provide_methods():
    return [Small]
"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "small.py"
    path.write_text(PLUGIN)
    return path


@pytest.fixture(scope="module")
def small(plugin):
    return harness.Registry([plugin]).method("small").cls


def fitted(method, views, cache, **services):
    workspace = harness.Workspace(Cache(cache), **services)
    train, test = (images.within(workspace) for images in views)
    method.fit(train)
    return method.scores(test)


def test_a_plugins_network_passes_harness_check(plugin):
    checks = harness.check_method("small", plugins=[plugin])
    assert [check.status for check in checks] == ["passed"] * 7, checks


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_it_learns_what_tells_the_classes_apart(small, write_colours, mixed_precision, tmp_path):
    photos = write_colours(tmp_path / "photos", 12)
    benchmark = harness.load_benchmark(photos, specimen="image", protocol="whole-image")
    train, test = harness.fold_views(benchmark, 0)
    method = small(epochs=12, learning_rate=0.02, mixed_precision=mixed_precision)
    method.fit(train)
    truth = benchmark.samples.labels[benchmark.folds[0].test]
    assert np.array_equal(method.scores(test).argmax(axis=1), truth)


@pytest.mark.parametrize("dropout", [0, 0.3])
def test_the_threads_change_nothing_and_the_seed_does(small, views, dropout, tmp_path):
    one, two = (fitted(small(dropout=dropout), views, tmp_path / f"{n}", threads=n) for n in (1, 2))
    assert np.array_equal(one, two)
    views[0].seed = 1
    assert not np.allclose(fitted(small(dropout=dropout), views, tmp_path / "3"), one)


@pytest.mark.parametrize("kind", ["own", "finetune"])
def test_a_stopped_fit_goes_on_from_its_last_epoch_to_the_same_end(
    kind, small, tiny_backbone, views, tmp_path, monkeypatch
):
    monkeypatch.setattr("harness.networks.training._CHECKPOINT_SECONDS", 0)

    def method():
        if kind == "own":
            return small(dropout=0.3)
        finetune = harness.Registry().method("finetune").cls
        return finetune(backbone=tiny_backbone, side=64, epochs=3, batch=8)

    def stop(title, done, total):
        if (title, done) == ("epoch 3 of 3", 1):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted(method(), views, tmp_path / "a", report=stop)
    titles = set()
    resumed = fitted(method(), views, tmp_path / "a", report=lambda title, *_: titles.add(title))
    assert {title for title in titles if "epoch" in title} == {"epoch 3 of 3"}
    assert np.array_equal(resumed, fitted(method(), views, tmp_path / "b"))
    assert "checkpoints" not in [usage.stage for usage in Cache(tmp_path / "a").usage()]


def test_one_thread_scores_on_a_device_with_the_same_result(small, views, tmp_path):
    threads = set()

    def watch(network, *_):
        if not network.training:
            threads.add(threading.get_ident())

    class Watched(small):
        def network(self, n_classes):
            network = super().network(n_classes)
            network.register_forward_hook(watch)
            return network

    both = views[0], views[0]  # more than one batch to score
    on_device = fitted(Watched(), both, tmp_path / "a", device="cpu:0", threads=2)
    assert threads == {threading.get_ident()}
    assert np.array_equal(on_device, fitted(Watched(), both, tmp_path / "b", threads=2))


@pytest.mark.parametrize(("gigabytes", "reads"), [("8", 1), ("0.000001", 3)])
def test_a_device_gets_its_images_from_memory_while_there_is_room(
    gigabytes, reads, small, views, monkeypatch
):
    from harness.methods.memory import settled_budget
    from harness.networks import training

    rows, read = [], training._prepared
    monkeypatch.setattr(training, "_prepared", lambda *each: rows.append(each[1]) or read(*each))
    monkeypatch.setenv("HARNESS_MEMORY_GB", gigabytes)
    views[0].workspace.device = "cpu:0"
    with settled_budget(np.inf):  # as in most runs
        small(validation=0).fit(views[0])
    assert np.median(np.bincount(rows)) == reads


def test_validation_holds_out_whole_specimens_that_training_never_sees(small, views, monkeypatch):
    from harness.networks.training import Stepper

    train, method, seen, step = views[0], small(validation=0.25, epochs=1), [], Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda *given: seen.extend(given[2]) or step(*given))
    method.fit(train)
    rows, scores = method.validation_
    others = np.setdiff1d(np.arange(len(train)), rows)
    assert len(rows) == 6 and not set(train.specimens[rows]) & set(train.specimens[others])
    assert sorted(seen) == sorted(train.labels[others])
    assert scores == pytest.approx(method.scores(train)[rows], abs=1e-5)


@pytest.mark.parametrize(("balance", "share"), [(0, 0.77), (1, 0.5)])
def test_balance_takes_the_larger_classs_lead_away(balance, share, views):
    class Prior(nn.Module):
        def __init__(self):
            super().__init__()
            self.logits = nn.Parameter(torch.zeros(2))

        def forward(self, pixels):
            return self.logits.expand(len(pixels), -1)

    class Blind(harness.NetworkMethod):
        def network(self, n_classes):
            return Prior()

    labels = views[0].labels
    rows = [*np.flatnonzero(labels == 0)[:8], *np.flatnonzero(labels == 1)[:2]]
    train = views[0].subset(np.sort(rows))
    assert np.bincount(train.labels).tolist() == [8, 2]
    method = Blind(side=16, epochs=120, learning_rate=0.05, validation=0, balance=balance)
    method.fit(train)
    assert np.exp(method.scores(train)[0, 0]) == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda logits: logits[:, :1], "a row of 3 scores for each image"),
        (lambda logits: logits / 0, "diverged in epoch 1. Lower learning_rate"),
        (lambda logits: torch.empty(2**60, dtype=torch.uint8), "ran out of memory. Lower batch"),
    ],
)
def test_a_networks_failure_is_named(small, views, forward, message):
    class Failing(small):
        def network(self, n_classes):
            network = super().network(n_classes)
            network.register_forward_hook(lambda _, __, logits: forward(logits))
            return network

    with pytest.raises(harness.MethodError, match=message):
        Failing().fit(views[0])
