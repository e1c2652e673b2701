import errno
import os
from pathlib import Path

import pytest

from compositor import InputError, OutputError
from compositor.core.output_files import require_available, stage_outputs


def test_stage_outputs_leaves_only_previous_output_when_block_fails(tmp_path):
    output_path = tmp_path / "out.mp4"
    output_path.write_text("previous")
    with (
        pytest.raises(KeyboardInterrupt),
        stage_outputs([output_path], [], overwrite=True) as temporary_paths,
    ):
        temporary_paths[output_path].write_text("incomplete")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


def test_stage_outputs_keeps_file_when_another_run_creates_it_during_block(tmp_path):
    output_path = tmp_path / "out.mp4"
    with (
        pytest.raises(OutputError, match="already exists"),
        stage_outputs([output_path], [], overwrite=False),
    ):
        output_path.write_text("another run")
    assert output_path.read_text() == "another run"


@pytest.mark.parametrize(
    ("error_number", "failed_name", "expected_type", "expected_message"),
    [
        (errno.EIO, "talk.mp4", InputError, "cannot read talk.mp4"),
        (errno.EACCES, "font.ttf", InputError, "cannot access font.ttf"),
        (errno.EIO, None, InputError, "cannot read an input or write out.mp4"),
        (errno.EIO, "track.csv", OutputError, "cannot write track.csv"),
        (errno.ENOSPC, None, OutputError, "cannot write out.mp4 .* the disk is full"),
    ],
)
def test_stage_outputs_names_file_and_operation_that_failed(
    tmp_path, monkeypatch, error_number, failed_name, expected_type, expected_message
):
    monkeypatch.chdir(tmp_path)
    with (
        pytest.raises(expected_type, match=expected_message),
        stage_outputs([Path("track.csv"), Path("out.mp4")], [Path("talk.mp4")], False) as temporary_paths,
    ):
        failed_path = failed_name and temporary_paths.get(Path(failed_name), failed_name)
        raise OSError(error_number, os.strerror(error_number), failed_path)


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_stage_outputs_rejects_output_when_it_links_to_input(tmp_path, link_method):
    input_path = tmp_path / "in.mp4"
    output_path = tmp_path / "out.mp4"
    input_path.write_text("recording")
    getattr(output_path, link_method)(input_path)
    with (
        pytest.raises(OutputError, match="also an input"),
        stage_outputs([output_path], [input_path], overwrite=True),
    ):
        pass


def test_require_available_raises_when_name_is_too_long(tmp_path):
    with pytest.raises(OutputError, match="too long"):
        require_available([tmp_path / f"{'n' * 300}.json"], [], overwrite=False)
