"""Terminal output: closed pipes, and logging."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from compositor.cli.main import main


def run_with_closed_pipe(command_line, *stream_names):
    """Run the command with the named streams on a pipe whose read end is closed."""
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as pipe:
        streams = {"stderr": subprocess.PIPE} | dict.fromkeys(stream_names, pipe)
        return subprocess.run([sys.executable, "-P", "-m", "compositor", *command_line.split()], **streams)


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("command_line", ["presets", "--help"])
def test_command_exits_without_error_when_stdout_is_closed(monkeypatch, command_line, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    process = run_with_closed_pipe(command_line, "stdout")
    assert process.returncode == 0
    assert process.stderr == b""


def test_batch_runs_all_jobs_when_stdout_and_stderr_are_closed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Path(f"{name}.mov").write_text("no video")
    assert run_with_closed_pipe("batch . -o out", "stdout", "stderr").returncode == 1
    assert Path("out/batch-summary.txt").read_text().endswith("2 failed\n")


@pytest.mark.parametrize("flags", [[], ["-v"]])
def test_batch_prints_logged_traceback_only_when_verbose(tmp_path, monkeypatch, capsys, flags):
    def raise_unexpected_error(*arguments, **keywords):
        raise RuntimeError("simulated\x1b failure")

    monkeypatch.chdir(tmp_path)
    Path("talk.mov").write_text("no video")
    Path("talk.pdf").write_text("no deck")
    monkeypatch.setattr("compositor.batch.runner.IncrementalBuild", raise_unexpected_error)

    assert main(["batch", ".", "-o", "out", *flags]) == 1

    stderr = capsys.readouterr().err
    assert ("Traceback (most recent call last):" in stderr.splitlines()) == bool(flags)
    assert ("in raise_unexpected_error" in stderr) == bool(flags)
    assert "\x1b" not in stderr
