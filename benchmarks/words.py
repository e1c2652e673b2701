"""Compare the transcript alignment methods on labeled lectures. docs/measurements.md describes the protocol.

python benchmarks/words.py LECTURES [--leave-one-out]

Each directory in LECTURES contains deck1.pdf, captions.vtt, and truth.json, whose "sentences" are
[start, end, page or null].
"""

import argparse
import json
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from baselines import align_randomly, align_with_dtw, align_with_hmm_ibm1

from compositor.core.progress import ignore_progress
from compositor.deck.collection import DeckCollection
from compositor.deck.ocr import extract_slide_texts
from compositor.transcript.alignment.hmm_aligner import HmmAligner
from compositor.transcript.alignment.parameters import DEFAULT_TRANSCRIPT_PARAMETERS
from compositor.transcript.alignment.sequentialign import run_sequentialign, split_into_clips
from compositor.transcript.alignment.snippets import build_snippets
from compositor.transcript.cues import segment_sentences
from compositor.transcript.sources.caption_parser import read_captions

NO_PAGE = -1
MISMATCHED_TRIAL_COUNT = 3
TUNING_STEP_FACTOR = 1.6
MIN_TUNING_GAIN = 5e-4
TUNED_PARAMETERS = (
    "language_model.quoted_fraction",
    "language_model.bigram_weight",
    "language_model.skip_gram_weight",
    "likelihood_exponent",
    "language_model.half_weight_frequency",
    "language_model.repeated_line_weight",
    "language_model.in_order_fraction",
    "digression_log_likelihood",
    "transitions.skip_probability",
    "transitions.back_probability",
    "transitions.jump_probability",
    "transitions.digression_probability",
    "transitions.mean_digression_seconds",
    "transitions.dwell_ratio",
    "boundaries.log_odds_per_sigma",
    "entry.unspoken_factor",
    "entry.unvisited_factor",
    "entry.revisit_factor",
)
MAX_VALUE_BY_FIELD = {"in_order_fraction": 1}


@dataclass(eq=False)
class Trial:
    """A deck, a transcript and the ground truth."""

    pages: list  # The lines of each page.
    sentences: list
    label_times: np.ndarray  # (labels, 2): start and end in seconds.
    expected_pages: np.ndarray  # (labels,): a page index or `NO_PAGE`.

    @cached_property
    def aligner(self):
        return HmmAligner(self.pages, self.sentences)

    def score_snippets(self, snippets):
        """Return the fraction of correct sentences, and Liu and Lauw's accuracy and IoU, both over time.

        `snippets` are an aligner's output: time ranges, each with a page index. All three scores are from 0
        to 1.
        """
        midpoints = self.label_times.mean(1)
        durations = np.ptp(self.label_times, axis=1)
        predicted_pages = np.full(len(midpoints), NO_PAGE)
        for snippet in snippets:
            predicted_pages[(snippet.start <= midpoints) & (midpoints < snippet.end)] = snippet.page
        page_indices = np.arange(len(self.pages))[:, None]
        is_predicted = page_indices == predicted_pages
        is_expected = page_indices == self.expected_pages
        intersections = (is_predicted & is_expected) @ durations
        unions = (is_predicted | is_expected) @ durations
        ious = np.divide(intersections, unions, out=np.ones(len(unions)), where=unions > 0)
        is_correct = predicted_pages == self.expected_pages
        return is_correct.mean(), is_correct @ durations / durations.sum(), ious.mean()

    def create_mismatched(self, unrelated_pages, rng):
        """Return a trial with the deck in 4 to 8 shuffled blocks, a third of them from `unrelated_pages`.

        Sentences whose page was replaced expect `NO_PAGE`. `rng` is a NumPy generator.
        """
        blocks = np.array_split(np.arange(len(self.pages)), rng.integers(4, 9))
        block_order = rng.permutation(len(blocks))
        replaced_blocks = rng.permutation(len(blocks))[: round(len(blocks) / 3)]
        new_indices = np.full(len(self.pages), NO_PAGE)
        pages = []
        for block in block_order:
            for index in blocks[block]:
                if block in replaced_blocks:
                    pages.append(unrelated_pages[index % len(unrelated_pages)])
                else:
                    new_indices[index] = len(pages)
                    pages.append(self.pages[index])
        return Trial(pages, self.sentences, self.label_times, new_indices[self.expected_pages])


def load_trial(directory):
    """Return the trial of the lecture in `directory` with its original deck."""
    decks = DeckCollection([directory / "deck1.pdf"])
    slide_texts, _ = extract_slide_texts(decks, range(decks.page_counts[0]), "eng", ignore_progress)
    truth = json.loads((directory / "truth.json").read_text())
    labels = np.array([label for label in truth["sentences"] if label[2]])
    sentences = segment_sentences(read_captions(directory / "captions.vtt").cues)
    pages = [[line.text for line in lines] for lines in slide_texts]
    return Trial(pages, sentences, labels[:, :2], labels[:, 2].astype(int) - 1)


def load_lectures(root_directory):
    """Return a list of trials for each lecture: its original deck, followed by the mismatched decks.

    Exit with fewer than 2 lectures, because a mismatched deck takes pages from another lecture.
    """
    truth_paths = sorted(root_directory.glob("*/truth.json"))
    if len(truth_paths) < 2:
        raise SystemExit(
            f"{root_directory} has {len(truth_paths)} lecture(s) with a truth.json: give at least 2"
        )
    originals = [load_trial(path.parent) for path in truth_paths]
    rng = np.random.default_rng(0)
    lectures = []
    for index, original in enumerate(originals):
        offsets = (1 + repetition % (len(originals) - 1) for repetition in range(MISMATCHED_TRIAL_COUNT))
        mismatched = [original.create_mismatched(originals[index - offset].pages, rng) for offset in offsets]
        lectures.append([original, *mismatched])
    return lectures


def evaluate_method(method, trials):
    """Return the fraction of correct sentences on the original deck, and accuracy and IoU on the others.

    `method` maps a `Trial` to its snippets, and `trials` is one lecture of `load_lectures`. The result is
    (3,).
    """
    original_scores, *mismatched_scores = (trial.score_snippets(method(trial)) for trial in trials)
    return np.array([original_scores[0], *np.mean(mismatched_scores, 0)[1:]])


def run_baseline(label_clips, trial):
    """Return the snippets of `trial` from `label_clips`, a function of baselines.py."""
    clips = split_into_clips(trial.sentences)
    ones = np.ones(len(clips))
    return build_snippets(clips, label_clips(trial.pages, clips), len(trial.pages), ones, ones)


def run_sequentialign_method(percentile, trial):
    """Return the snippets of `trial`, omitting the least relevant `percentile` of pages and clips."""
    return run_sequentialign(trial.pages, trial.sentences, percentile)


def run_default_method(parameters, trial):
    """Return the snippets of `trial` from the HMM aligner with `parameters`."""
    return trial.aligner.find_snippets(parameters)


def scale_parameter(parameters, dotted_name, factor):
    """Return a copy of the nested dataclass `parameters` with one field multiplied by `factor`.

    `dotted_name` is the field's path, such as "entry.revisit_factor". `MAX_VALUE_BY_FIELD` limits the result.
    """
    name, _, nested_name = dotted_name.partition(".")
    value = getattr(parameters, name)
    if nested_name:
        return replace(parameters, **{name: scale_parameter(value, nested_name, factor)})
    return replace(parameters, **{name: min(value * factor, MAX_VALUE_BY_FIELD.get(name, np.inf))})


def cross_validate(lectures):
    """Yield each lecture's scores after tuning on all the others, from randomly perturbed parameters.

    `lectures` is from `load_lectures`, and the scores are those of `evaluate_method`.
    """

    @cache
    def evaluate_parameters(parameters):
        method = partial(run_default_method, parameters)
        return np.array([evaluate_method(method, trials) for trials in lectures])

    rng = np.random.default_rng(0)
    initial = DEFAULT_TRANSCRIPT_PARAMETERS
    for name in TUNED_PARAMETERS:
        initial = scale_parameter(initial, name, TUNING_STEP_FACTOR ** rng.choice([-1, 1]))
    for held_out_index in range(len(lectures)):
        best = initial
        for name in TUNED_PARAMETERS:
            factors = TUNING_STEP_FACTOR, 1 / TUNING_STEP_FACTOR
            candidates = [best, *(scale_parameter(best, name, factor) for factor in factors)]
            scores = [
                np.delete(evaluate_parameters(candidate), held_out_index, 0).mean()
                for candidate in candidates
            ]
            scores[0] += MIN_TUNING_GAIN
            best = candidates[np.argmax(scores)]
        yield evaluate_parameters(best)[held_out_index]


def print_row(method_name, scores_by_lecture):
    """Print a Markdown row with the mean over lectures of each score of `evaluate_method`."""
    cells = " | ".join(f"{score:.3f}" for score in np.mean(list(scores_by_lecture), 0))
    print(f"| {method_name} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lectures", type=Path)
    parser.add_argument("--leave-one-out", action="store_true")
    arguments = parser.parse_args()
    lectures = load_lectures(arguments.lectures)
    methods = {
        "No answer": lambda trial: [],
        "Random": partial(run_baseline, align_randomly),
        "DTW": partial(run_baseline, align_with_dtw),
        "HMM with IBM model 1": partial(run_baseline, align_with_hmm_ibm1),
        **{
            f"Sequentialign-{percentile}": partial(run_sequentialign_method, percentile)
            for percentile in (25, 33, 50)
        },
        "Default": partial(run_default_method, DEFAULT_TRANSCRIPT_PARAMETERS),
    }
    print("| Method | Correct sentences | Mismatched: accuracy | Mismatched: IoU |\n|---|---|---|---|")
    for name, method in methods.items():
        print_row(name, (evaluate_method(method, trials) for trials in lectures))
    if arguments.leave_one_out:
        print_row("Default, tuned without the lecture", cross_validate(lectures))


if __name__ == "__main__":
    main()
