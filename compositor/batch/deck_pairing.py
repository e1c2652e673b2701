"""Choosing a deck by its content, for each recording that has no deck of the same name."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from compositor.analysis.deck_scoring import DECK_SCORING_FRAME_COUNT, score_decks, select_best_decks
from compositor.analysis.detection.keypoint_proposals import KeypointProposer
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.batch.build_record import load_record
from compositor.batch.job_spec import JobSpec
from compositor.core.errors import EnhanceError, InputError
from compositor.core.input_files import compute_fingerprint_or_empty
from compositor.core.progress import ProgressCallback, Stage, ignore_progress
from compositor.deck.collection import MAX_PAGE_COUNT, DeckCollection
from compositor.deck.loader import Deck, open_deck
from compositor.jobs.cache_key import compute_cache_key
from compositor.jobs.execution.local_runner import Runner
from compositor.jobs.inputs import JobInputs, Paths
from compositor.media.decode.video_reader import VideoReader

logger = logging.getLogger(__name__)

MAX_DECK_BATCH_PAGE_COUNT = 800  # Pages that are indexed together. This limits the memory.


class DeckPairer:
    """Assigns decks to jobs, by comparing frames of each recording with the job's candidate decks."""

    def __init__(self, runner: Runner, progress: ProgressCallback) -> None:
        self._runner = runner
        self._progress = progress
        self._get_fingerprint = cache(compute_fingerprint_or_empty)

    def get_pairing_key(self, job: JobSpec) -> str:
        """Return a digest of the recording and the candidate decks of `job`, or "" without candidates.

        The build record stores it, so that a later batch can reuse the chosen deck.
        """
        if not job.candidate_groups:
            return ""
        groups = (job.video_paths, *job.candidate_groups)
        return compute_cache_key([list(map(self._get_fingerprint, paths)) for paths in groups])

    def assign_decks(self, jobs: Sequence[JobSpec]) -> list[JobSpec]:
        """Return `jobs` in the same order, each with either `deck_paths` or an `error`."""
        jobs = [self._restore_pairing(job) if job.needs_deck else job for job in jobs]
        group_count = max((len(job.candidate_groups) for job in jobs), default=0)
        for group_index in range(group_count):
            # Jobs with equal candidates are paired together, so that those decks are indexed only once.
            job_indices_by_candidates: dict[Paths, list[int]] = defaultdict(list)
            for index, job in enumerate(jobs):
                if job.needs_deck and group_index < len(job.candidate_groups):
                    readable_paths = tuple(filter(self._get_fingerprint, job.candidate_groups[group_index]))
                    job_indices_by_candidates[readable_paths].append(index)
            for candidate_paths, indices in job_indices_by_candidates.items():
                paired_jobs = self._pair_jobs([jobs[index] for index in indices], candidate_paths)
                for index, job in zip(indices, paired_jobs, strict=True):
                    jobs[index] = job
        return [replace(job, error=_format_no_match_error(job)) if job.needs_deck else job for job in jobs]

    def _restore_pairing(self, job: JobSpec) -> JobSpec:
        """Return `job` with the deck that an earlier batch chose, if its recording and candidates are equal.

        Otherwise `job` is unchanged, or has an `error` if the recording is unreadable.
        """
        try:
            VideoReader(job.video_paths)
        except InputError as error:
            return replace(job, error=str(error))
        record = load_record(job.output_path)
        if not record or record.pairing_key != self.get_pairing_key(job):
            return job
        _, deck_fingerprint, *_ = record.input_fingerprints
        for path in chain.from_iterable(job.candidate_groups):
            if self._get_fingerprint(path) == deck_fingerprint:
                return replace(job, deck_paths=(path,))
        return job

    def _pair_jobs(self, jobs: list[JobSpec], candidate_paths: Paths) -> list[JobSpec]:
        """Return each of `jobs` with the deck in `candidate_paths` that best matches its recording.

        A job is unchanged if none matches, and gets an `error` on a tie or if the comparison fails.
        """
        recordings = [tuple(path.resolve() for path in job.video_paths) for job in jobs]
        try:
            best_indices_by_job = self._runner.run_task(
                _find_best_decks,
                JobInputs(recordings[0], candidate_paths),
                recordings,
                progress=self._progress,
            )
        except Exception as error:  # The jobs that already have decks can still run.
            if not isinstance(error, EnhanceError):
                logger.exception("unexpected error while pairing decks")
            message = f"deck pairing failed ({error}): give the deck the video's name"
            return [replace(job, error=message) for job in jobs]
        return [
            _apply_best_decks(job, [candidate_paths[index] for index in best_indices])
            for job, best_indices in zip(jobs, best_indices_by_job, strict=True)
        ]


def _apply_best_decks(job: JobSpec, best_paths: list[Path]) -> JobSpec:
    """Return `job` with the one deck or none in `best_paths`, or with an `error` if several are tied."""
    if len(best_paths) > 1:
        names = " and ".join(sorted(map(str, best_paths)))
        return replace(job, error=f"a tie between {names}: give the right one the video's name")
    return replace(job, deck_paths=tuple(best_paths))


def _format_no_match_error(job: JobSpec) -> str:
    video_path = job.video_paths[0]
    return (
        f"no readable deck matches {video_path.name}: add {video_path.stem}.pdf, "
        "or fill in the manifest's deck column"
    )


def _find_best_decks(
    inputs: JobInputs, recordings: list[Paths], progress: ProgressCallback
) -> list[list[int]]:
    """Return, for each recording, the indices in `inputs.deck_paths` of the decks that match it best.

    This is a runner task. Several indices are a tie, and none means that no deck matches.
    """
    # For each recording and each of its sampled frames, the scores by deck index.
    scores_by_recording = [[dict[int, float]() for _ in range(DECK_SCORING_FRAME_COUNT)] for _ in recordings]
    for deck_batch in _open_deck_batches(inputs.deck_paths):
        deck_indices = [inputs.deck_paths.index(path) for path in deck_batch]
        database = PageDatabase(DeckCollection(list(deck_batch), deck_batch.__getitem__), ignore_progress)
        proposer = KeypointProposer(database)
        for done_count, (video_paths, scores_by_frame) in enumerate(
            zip(recordings, scores_by_recording, strict=True)
        ):
            progress(Stage.PAIRING_DECKS, done_count / len(recordings))
            with suppress(InputError):
                batch_scores_by_frame = score_decks(VideoReader(video_paths), database, proposer)
                for scores, batch_scores in zip(scores_by_frame, batch_scores_by_frame, strict=True):
                    scores |= {deck_indices[number - 1]: score for number, score in batch_scores.items()}
    return [select_best_decks(scores_by_frame) for scores_by_frame in scores_by_recording]


def _open_deck_batches(paths: Paths) -> Iterator[dict[Path, Deck]]:
    """Yield the decks in batches of at most `MAX_DECK_BATCH_PAGE_COUNT` pages, or of one larger deck.

    A deck that is unreadable or too large is skipped, so that it does not prevent pairing with the others.
    """
    batch: dict[Path, Deck] = {}
    batch_page_count = 0
    for path in paths:
        try:
            deck = open_deck(path)
            if deck.page_count > MAX_PAGE_COUNT:
                logger.info("skipping candidate deck %s, which has %d pages", path, deck.page_count)
                continue
            deck.require_readable_pages()
        except InputError as error:
            logger.info("skipping a candidate deck: %s", error)
            continue
        if batch and batch_page_count + deck.page_count > MAX_DECK_BATCH_PAGE_COUNT:
            yield batch
            batch = {}
            batch_page_count = 0
        batch[path] = deck
        batch_page_count += deck.page_count
    if batch:
        yield batch
