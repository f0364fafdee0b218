import io
from dataclasses import replace
from pathlib import Path

from harness import Sample, limits
from harness.digests import digest
from harness.methods.samples import Fingerprint, Levels, Outline
from harness.runs.executor import order_for, receive, send
from harness.runs.task import Task


def checked(sample, **facts):
    known = {path: Fingerprint(digest(str(path)), 64, 48, **facts) for path in sample.files}
    return sample.with_fingerprints(known)


def delivered(**sides):
    task = Task("evaluate", "bow", [{"k": 3}], [["1", "a"]], [], "cache", **sides)
    pipe = io.BytesIO()
    send(pipe, "task", order_for(task, threads=1))
    pipe.seek(0)
    [(_, order)] = receive(pipe)
    return task, Task.from_bytes(order["task"].tobytes())


def test_a_worker_gets_each_side_with_all_that_its_samples_hold():
    plain = Sample(Path("Ährenfisch\n1.png"), "Baëtis", "1")
    train = [
        checked(plain, levels=Levels(0, 4095)),
        checked(replace(plain, mask=Path("mask.png"), inputs={"month": "May"})),
        checked(replace(plain, mask=plain.path, descriptors={"sift": Path("sift.npy")})),
    ]
    test = [checked(Sample(Path("dish.jpg"), region=(1, 2, 3, 4), outline=Outline("png", 9)))]
    sent, got = delivered(train=train, test=test, validation=train[:1])
    assert (got.candidates, got.test, got.validation) == (sent.candidates, test, train[:1])
    for ours, theirs in zip([*train, *test], [*got.train, *got.test], strict=True):
        for name in ("files", "label", "specimen", "descriptor_files", "fingerprints", "inputs"):
            assert getattr(theirs, name) == getattr(ours, name)


def test_the_limit_on_a_files_text_does_not_limit_a_tasks_samples(monkeypatch):
    """At its real size, that limit would stop a fold of 2.4 million images."""
    monkeypatch.setattr(limits, "STATE_TEXT", replace(limits.STATE_TEXT, most=1000))
    sent, got = delivered(train=[checked(Sample(Path(f"{n}.png"), "a")) for n in range(100)])
    assert got.train == sent.train
