from pathlib import Path

from compositor.jobs.execution.remote_task import InputDescriptor, open_inputs
from compositor.jobs.inputs import JobInputs


def test_open_inputs_finds_captions_beside_symbolic_link_to_video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("C0001.mp4").write_bytes(b"video")
    Path("talk.mp4").symlink_to("C0001.mp4")
    Path("talk.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    descriptor = InputDescriptor.from_inputs(JobInputs((Path("talk.mp4"),), ()))
    assert open_inputs(descriptor).caption_paths == [tmp_path.resolve() / "talk.srt"]
