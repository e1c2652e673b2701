"""Selection of the deck that a recording shows, among many, from a few of its frames."""

from collections.abc import Mapping, Sequence
from contextlib import closing

from compositor.analysis.detection.detector import ScreenDetector
from compositor.analysis.detection.keypoint_proposals import KeypointProposer
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS, AnalysisParameters
from compositor.analysis.parameters.detection import DeckScoringParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.media.decode.video_reader import VideoReader

DECK_SCORING_FRAME_COUNT = 24


def score_decks(
    video: VideoReader,
    database: PageDatabase,
    keypoint_proposer: KeypointProposer,
    parameters: AnalysisParameters = DEFAULT_ANALYSIS_PARAMETERS,
) -> list[dict[int, float]]:
    """Return the score of each deck's best page in each of `DECK_SCORING_FRAME_COUNT` evenly spaced frames.

    The keys are deck numbers, from 1. A frame with no verified match has no entries. A score is a
    log-likelihood ratio to a blank screen.
    """
    detector = ScreenDetector(database, keypoint_proposer, parameters)
    scores_by_frame: list[dict[int, float]] = [{} for _ in range(DECK_SCORING_FRAME_COUNT)]
    for index, deck_scores in enumerate(scores_by_frame):
        time = (index + 0.5) / DECK_SCORING_FRAME_COUNT * video.container_duration_seconds
        with closing(video.read_frames(time)) as frames:
            if (frame := next(frames, None)) is None:
                break
        detector.record_cut(frame.time)  # The camera may have moved since the last frame.
        for match in detector.detect_screens(LumaPyramid.from_frame(frame), frame.time).matches:
            if not match.scores.is_verified:
                continue
            for page, score in match.scores.log_likelihood_ratios.items():
                deck_number = database.decks.slides[page].deck
                deck_scores[deck_number] = max(deck_scores.get(deck_number, 0.0), score)
    return scores_by_frame


def select_best_decks[Deck](
    scores_by_frame: Sequence[Mapping[Deck, float]],
    parameters: DeckScoringParameters = DEFAULT_ANALYSIS_PARAMETERS.deck_scoring,
) -> list[Deck]:
    """Return the deck that matches the most frames and those that tie with it, or an empty list.

    A deck matches a frame if its score is at least `same_slide_score_ratio` times the frame's maximum.
    Another deck ties unless the frames that only the best deck matches outnumber those that only it matches
    by more than `decisive_frame_ratio`.
    """
    frames_by_deck: dict[Deck, set[int]] = {}
    for index, deck_scores in enumerate(scores_by_frame):
        for deck, score in deck_scores.items():
            if score >= parameters.same_slide_score_ratio * max(deck_scores.values()):
                frames_by_deck.setdefault(deck, set()).add(index)
    best_frames = max(frames_by_deck.values(), key=len, default=set())
    return [
        deck
        for deck, frames in frames_by_deck.items()
        if len(best_frames - frames) <= parameters.decisive_frame_ratio * len(frames - best_frames)
    ]
