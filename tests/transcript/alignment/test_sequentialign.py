import numpy as np
import pytest
from support.synthetic_transcript import generate_pages, generate_transcript, get_cue_labels

from compositor.transcript.alignment.sequentialign import (
    align_blocks,
    compute_relevance_scores,
    run_sequentialign,
)


def build_distances(page_count, labels):
    """Return (pages, clips) distances that are 0 at each clip's label and 1 elsewhere."""
    return 1.0 - (np.arange(page_count)[:, None] == labels)


def test_align_blocks_matches_reordered_blocks_and_moves_their_boundary():
    expected_labels = np.repeat([3, 4, 5, 0, 1, 2], [3, 3, 4, 2, 2, 2])
    assert align_blocks(build_distances(6, expected_labels)).tolist() == expected_labels.tolist()


def test_compute_relevance_scores_is_low_for_unmatched_pages_and_clips():
    labels = np.repeat([*range(6), -1, -1, -1, *range(6, 9)], 2)
    page_scores, clip_scores = compute_relevance_scores(build_distances(12, labels))
    assert clip_scores[labels < 0].max() < np.median(clip_scores[labels >= 0])
    assert page_scores[9:].mean() < page_scores[:9].mean()


@pytest.mark.parametrize("percentile", [25, 33, 50])
def test_run_sequentialign_leaves_percentile_of_time_unlabeled(percentile):
    pages = generate_pages(18)
    sentences = generate_transcript(pages, sentences_per_page=12)
    labels = get_cue_labels(run_sequentialign(pages, sentences, percentile), sentences)
    assert labels.count(None) / len(labels) == pytest.approx(percentile / 100, abs=0.04)
    assert np.mean(np.array(labels) == np.repeat(range(18), 12)) > 0.4 * (1 - percentile / 100)
