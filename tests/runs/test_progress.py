from types import SimpleNamespace

import pytest

from harness.cli import progress


@pytest.fixture
def logged(monkeypatch):
    """The lines that a log gets from some steps, each of which starts with its time."""
    clock, lines = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(progress, "notify", lambda text, style="": lines.append(text))

    def after(*steps):
        shown = progress.RunProgress()
        for seconds, *step in steps:
            clock.now = seconds
            shown.working(*step)
        return lines

    return after


def test_a_phase_inside_another_does_not_restart_its_estimate(logged):
    steps = (0, "epoch 1", 0, 100), (39, "segmenting", 0, None), (40, "epoch 1", 25, 100)
    assert logged(*steps) == ["epoch 1 25%, about 2.0 min left"]


def test_a_short_trial_after_a_silence_is_not_logged_as_the_long_work(logged):
    trial = [(200 + done / 10, "descriptors", done, 12) for done in range(13)]
    work = (202, "descriptors", 0, 1000), (212, "descriptors", 40, 1000)
    assert logged(*trial, *work) == ["descriptors 4%, about 4.0 min left"]
