"""Windows' ways with patterns and open files, imitated."""

import errno
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core

import harness
from harness.cli import commands, main
from harness.output import OutputKind, check_output, output_file

TEXT = OutputKind("a text", lambda file: True)


@pytest.fixture
def typed(monkeypatch, capfd, tmp_path):
    """Runs a command as it comes from a shell that expands nothing."""
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(commands, "_SHELL_EXPANDS", False)
    monkeypatch.chdir(tmp_path)

    def run(words):
        monkeypatch.setattr(sys, "argv", ["harness", *words.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0, capfd.readouterr().err

    return run


def test_an_options_pattern_stays_whole_and_a_pattern_of_files_is_expanded(
    typed, write_colours, tmp_path
):
    photos = write_colours(tmp_path / "photos", 6)
    for name in ("a0.png", "b0.png"):
        (tmp_path / name).touch()
    run = f"run --method majority --dataset {photos} --specimen image --exclude *0.png"
    for fold in (0, 1):
        typed(f"{run} --fold {fold} --db {fold}")
        typed(f"results export part{fold}.json --db {fold}")
    typed("results import part*.json")
    [run] = harness.Store().runs()
    assert (len(run.board.labels), len(run.folds)) == (15, 2)


@pytest.fixture
def held_open(monkeypatch):
    """By its name, for how many tries a file cannot be replaced."""
    tries, replace = {}, Path.replace

    def refusing(source, target):
        tries[target.name] = tries.get(target.name, 0) - 1
        if tries[target.name] >= 0:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    return tries


def write(path, content):
    with output_file(path, TEXT) as file:
        file.write(content)


def test_a_brief_reader_is_waited_for_and_a_lasting_one_is_named(held_open, tmp_path):
    write(path := tmp_path / "names.csv", b"first")
    held_open[path.name] = 3
    write(path, b"second")
    held_open[path.name] = 99
    with pytest.raises(harness.HarnessError, match="Close the program that has it open"):
        write(path, b"third")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"second"]


def test_a_file_that_a_spreadsheet_has_locked_is_refused_before_the_work(monkeypatch, tmp_path):
    write(path := tmp_path / "names.csv", b"first")
    real = Path.open

    def only_for_reading(self, mode):
        if mode != "rb":
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(self, mode)

    monkeypatch.setattr(Path, "open", only_for_reading)
    with pytest.raises(harness.HarnessError, match="Close the program that has it open"):
        check_output(path, TEXT)


def test_a_cache_entry_that_is_being_read_is_kept(held_open):
    cache = harness.Cache()
    cache.put("checkpoints", "abc", 1)
    held_open.update({"abc.entry": 99, "new.entry": 99})
    cache.put("checkpoints", "abc", 2)
    assert cache.peek("checkpoints", "abc").value == 1
    with pytest.raises(harness.HarnessError, match="Cannot write to the cache"):
        cache.put("checkpoints", "new", 2)
