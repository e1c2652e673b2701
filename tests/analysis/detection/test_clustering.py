from types import SimpleNamespace

import numpy as np
import pytest
from support.synthetic_lecture import FRAME_SIZE, SCREEN, generate_contents, make_deck

from compositor.analysis.detection.clustering import cluster_detections
from compositor.analysis.detection.static_shots import Detection
from compositor.analysis.detection.verification import ScreenMatch
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.recognition.page_matcher import match_page
from compositor.analysis.sampling.sample_store import FrameSample
from compositor.core.progress import ignore_progress
from compositor.deck.collection import DeckCollection
from compositor.imaging.geometry import UNIT_SQUARE, Placement


@pytest.fixture
def cluster_frames(tmp_path, capture_luma):
    """Return a function that finds one screen's poses, from one frame and page for each placement."""

    def cluster(true_placements, detected_placements, shot_indices):
        pages = make_deck(tmp_path / "deck.pdf", generate_contents(len(shot_indices)))
        database = PageDatabase(DeckCollection([tmp_path / "deck.pdf"]), ignore_progress)
        pyramids = [
            capture_luma([placement], [page]) for placement, page in zip(true_placements, pages, strict=True)
        ]
        detections = [
            Detection(sample_id, ScreenMatch(placement, match_page(pyramids[sample_id], placement, database)))
            for sample_id, placement in enumerate(detected_placements)
        ]
        samples = [
            FrameSample(index, index, None, shot_index) for index, shot_index in enumerate(shot_indices)
        ]
        sample_table = SimpleNamespace(samples=samples, load_image=pyramids.__getitem__)
        (poses,) = cluster_detections(detections, sample_table, database, AnalysisParameters())
        return poses

    return cluster


@pytest.mark.parametrize(("has_camera_moved", "expected_count"), [(False, 1), (True, 2)])
def test_cluster_detections_adds_pose_for_second_shot_only_when_camera_moved(
    cluster_frames, has_camera_moved, expected_count
):
    shifted = Placement(SCREEN.corners + np.array([2, 0]), FRAME_SIZE)
    true_placements = [SCREEN, SCREEN, shifted if has_camera_moved else SCREEN]
    assert len(cluster_frames(true_placements, [SCREEN, SCREEN, shifted], [0, 0, 1])) == expected_count


def test_cluster_detections_finds_page_edge_when_most_detections_end_at_screen_border(cluster_frames):
    # The perspective keeps the text on the left nearly in position.
    corner_offsets = np.array([[0, 0], [0.04, -0.004], [0.04, 0.025], [0, -0.015]])
    too_wide = Placement(SCREEN.map_page_to_frame(UNIT_SQUARE + corner_offsets), FRAME_SIZE)
    (pose,) = cluster_frames([SCREEN] * 3, [too_wide, too_wide, SCREEN], [0, 0, 0])
    assert np.abs(pose.placement.corners - SCREEN.corners).max() < 1
