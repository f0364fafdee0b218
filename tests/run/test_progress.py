from types import SimpleNamespace

from harness.cli import progress


def test_a_phase_inside_another_does_not_restart_its_estimate(monkeypatch):
    clock, lines = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(progress, "notify", lambda text, style="": lines.append(text))
    shown = progress.RunProgress()
    shown.working("epoch 1", 0, 100)
    clock.now = 39.0
    shown.working("segmenting", 0, None)
    clock.now = 40.0
    shown.working("epoch 1", 25, 100)
    assert lines == ["epoch 1 25%, about 2.0 min left"]
