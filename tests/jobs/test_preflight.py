import sys
from dataclasses import replace

import pytest
from support.media_fixtures import generate_numbered_frames, write_recording

from compositor import InputError
from compositor.jobs.enhance import EnhanceJob
from compositor.jobs.inputs import JobInputs
from compositor.options import DEFAULT_OPTIONS


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems require Unicode names")
def test_preflight_checks_raise_only_when_plan_would_store_path_that_is_not_utf8(tmp_path):
    video_path = write_recording(tmp_path / "talk.mp4", generate_numbered_frames(2))
    deck_path = tmp_path / "caf\udce9" / "deck.pdf"
    deck_path.parent.mkdir()
    deck_path.write_bytes(b"%PDF-1.7")
    job = EnhanceJob(JobInputs((video_path,), (deck_path,)), DEFAULT_OPTIONS)

    job.run_preflight_checks()
    replace(job, plan_path=deck_path.with_name("plan.json")).run_preflight_checks()
    with pytest.raises(InputError, match=r"deck\.pdf is not valid UTF-8.*rename"):
        replace(job, plan_path=tmp_path / "plan.json").run_preflight_checks()
