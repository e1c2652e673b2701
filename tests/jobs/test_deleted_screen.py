"""A screen that was deleted from the plan file, and a new analysis."""

import json

import numpy as np
import pytest
from support.media_fixtures import write_recording
from support.synthetic_lecture import generate_contents, make_deck

from compositor.jobs.corrections import merge_saved_corrections
from compositor.jobs.inputs import JobInputs
from compositor.plan.model import DeckFile, Plan, Position, Screen, Slide, Span, VideoFile
from compositor.plan.storage import serialize_plan


@pytest.mark.parametrize("deleted_index", [0, 1])
def test_deleted_screen_keeps_camera_image_after_repeated_analyses(tmp_path, deleted_index):
    video_path = write_recording(tmp_path / "talk.mp4", [np.zeros((64, 96, 3), np.uint8)])
    deck_path = tmp_path / "deck.pdf"
    make_deck(deck_path, generate_contents(1))
    inputs = JobInputs((video_path,), (deck_path,))
    positions = [Position(((left, 5), (left + 40, 5), (left + 40, 40), (left, 40))) for left in (2, 50)]
    screens = tuple(Screen((Span(0, 3, "slide", Slide(1, 1), position),)) for position in positions)
    new_plan = Plan(VideoFile(video_path, "0", (96, 64), 3), (DeckFile(deck_path, "1", 1),), screens, ())
    document = json.loads(serialize_plan(new_plan, tmp_path))
    del document["screens"][deleted_index]
    plan_path = tmp_path / "plan.json"
    plan_path.write_text(json.dumps(document))

    for _ in range(2):
        plan, notes = merge_saved_corrections(plan_path, new_plan, inputs)
        assert (len(plan.screens), notes) == (2, [])
        assert [span.state for span in plan.screens[deleted_index].spans] == ["occluded"]
        assert plan.screens[1 - deleted_index].spans == screens[1 - deleted_index].spans
        plan_path.write_bytes(serialize_plan(plan, tmp_path))
