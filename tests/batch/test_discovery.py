"""Finding the recordings in a directory."""

import unicodedata
from pathlib import Path

from support.media_fixtures import generate_numbered_frames, write_recording

from compositor.batch.discovery import create_job_spec, discover_jobs

M2TS_PACKET_BYTES = 192


def test_discover_jobs_groups_only_files_of_one_transport_stream(tmp_path):
    data = write_recording(tmp_path / "00003.MTS", generate_numbered_frames(150)).read_bytes()
    split_offset = len(data) // M2TS_PACKET_BYTES // 2 * M2TS_PACKET_BYTES
    (tmp_path / "00001.MTS").write_bytes(data[:split_offset])
    (tmp_path / "00002.MTS").write_bytes(data[split_offset:])

    jobs = discover_jobs(tmp_path, tmp_path / "out")

    assert [[path.stem for path in job.video_paths] for job in jobs] == [["00001", "00002"], ["00003"]]


def test_create_job_spec_finds_image_directory_when_accents_are_decomposed(tmp_path):
    image_directory = tmp_path / unicodedata.normalize("NFD", "théorème")
    image_directory.mkdir()
    (image_directory / "1.png").touch()
    (deck_path,) = create_job_spec((tmp_path / "théorème.mp4",), Path("out.mp4"), []).deck_paths
    assert deck_path.samefile(image_directory)


def test_create_job_spec_pairs_by_name_when_only_video_path_is_absolute():
    deck_paths = [Path("other.pdf"), Path("talk.pdf")]
    job = create_job_spec((Path("talk.mp4").absolute(),), Path("out.mp4"), deck_paths)
    assert job.deck_paths == (Path("talk.pdf"),)
