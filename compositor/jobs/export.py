"""The job that exports a plan for other programs. docs/export.md describes each format."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from compositor.analysis.chapters import title_inferred_chapters
from compositor.core.errors import InputError, OutputError
from compositor.core.output_files import require_writable, stage_outputs
from compositor.core.progress import ProgressCallback, ignore_progress
from compositor.core.text import escape_unprintable
from compositor.core.text_files import require_text_encoding
from compositor.export import chapter_lists
from compositor.export.corner_pin import CornerPinTrack, format_after_effects_keyframes, format_nuke_script
from compositor.export.formats import (
    CHAPTER_FORMATS,
    CORNER_PIN_FORMATS,
    EXPORT_FORMATS,
    FORMATS_BY_OPTION,
    LAYER_FORMATS,
    REQUIRED_SUFFIXES,
    TIMELINE_FORMATS,
)
from compositor.export.overlay import write_overlay
from compositor.export.player.slides import PlayerSlideSource
from compositor.export.player.writer import PlayerTalk, write_player
from compositor.export.timeline.edl import format_marker_edl
from compositor.export.timeline.fcpxml import format_fcpxml
from compositor.export.timeline.model import EditTimeline, FrameCounter, resolve_start_timecode
from compositor.export.timeline.otio import format_otio
from compositor.export.timeline.xmeml import format_xmeml
from compositor.jobs.inputs import (
    JobInputs,
    StrPath,
    StrPaths,
    get_plan_inputs,
    require_matching_inputs,
    resolve_plan,
)
from compositor.jobs.measure import open_plates
from compositor.matting.source import ShotTable
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Plan
from compositor.transcript.cues import Cue, segment_sentences
from compositor.transcript.sources.caption_parser import Captions
from compositor.transcript.sources.discovery import load_video_captions

BROWSER_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".ogv")
NOTICEABLE_DISTORTION_PIXELS = 1.0
LINKED_DURATION_TOLERANCE_SECONDS = 1.0  # The audio of a file often lasts longer than its video.


@dataclass(frozen=True)
class ExportResult:
    """What `export_plan` returns: the output's path, and notes on what the user should check."""

    written: Path
    notes: tuple[str, ...]


def export_plan(
    plan: Plan | StrPath,
    output: StrPath,
    to: str,
    *,
    video: StrPaths | None = None,
    decks: StrPaths = (),
    timecode: str | None = None,
    link: StrPath | None = None,
    pin_screen: int | None = None,
    captions: StrPath | None = None,
    captions_encoding: str | None = None,
    all_pages: bool = False,
    show_inferred: bool = False,
    exact_pages: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> ExportResult:
    """Write `plan`, a Plan or the path of one, to `output` in the format `to`.

    `video` and `decks` override the plan's input paths. An option that the format does not accept, according
    to `FORMATS_BY_OPTION`, raises InputError.

    Args:
        to: One of `EXPORT_FORMATS`.
        timecode: The start timecode, as HH:MM:SS:FF. By default it is the camera's.
        link: The video that a timeline or the player refers to instead of the recording.
        pin_screen: The screen that corner pins track, numbered from 1.
        captions: A caption file with the player's transcript.
        all_pages: Whether the player includes pages and content that were never shown.
        show_inferred: Whether to use unconfirmed pages that were inferred from the transcript.
        exact_pages: Whether to use the deck's pages unmodified, even where the screen differs.
    """
    output_path = Path(output)
    _validate_arguments(
        to,
        output_path,
        timecode=timecode,
        link=link,
        pin_screen=pin_screen,
        captions=captions,
        captions_encoding=captions_encoding,
        all_pages=all_pages,
        show_inferred=show_inferred,
        exact_pages=exact_pages,
    )
    require_text_encoding(captions_encoding)
    plan, plan_paths = resolve_plan(plan)
    inputs = get_plan_inputs(plan, video, decks)
    if to not in CHAPTER_FORMATS or video or decks or show_inferred:  # Otherwise the plan has all the data.
        require_matching_inputs(inputs, plan)
    if show_inferred:
        plan = replace(plan, chapters=title_inferred_chapters(plan, inputs.decks))
    notes = []
    if plan.has_unconfirmed_inferences and to in CHAPTER_FORMATS + TIMELINE_FORMATS:
        notes.append(
            "where no screen is in shot, the chapters come from the transcript: check them in review"
        )
    require_writable([output_path])
    protected_paths = [*inputs.all_paths, *plan_paths, *(Path(path) for path in (link, captions) if path)]
    with stage_outputs([output_path], protected_paths, overwrite) as temporary_paths:
        exporter = _PlanExporter(plan, inputs, temporary_paths[output_path], output_path.parent, progress)
        linked_video = VideoReader(Path(link)) if link else None
        if linked_video:
            notes += _check_linked_duration(linked_video, plan)
        if to in CHAPTER_FORMATS:
            notes += exporter.write_chapter_list(to)
        elif to in TIMELINE_FORMATS:
            notes += exporter.write_timeline(to, linked_video, timecode)
        elif to in CORNER_PIN_FORMATS:
            notes += exporter.write_corner_pins(to, pin_screen)
        elif to in LAYER_FORMATS:
            notes += exporter.write_layer(to, timecode, exact_pages)
        else:
            captions_path = Path(captions) if captions else None
            notes += exporter.write_player_page(
                linked_video, captions_path, captions_encoding, all_pages, show_inferred
            )
    return ExportResult(output_path, tuple(notes))


def _validate_arguments(export_format: str, output_path: Path, **format_options: object) -> None:
    """Raise if `export_format` is unknown, or does not accept `output_path` or one of `format_options`.

    `format_options` are keyed as in `FORMATS_BY_OPTION`. A value of None or False counts as not given.
    """
    if export_format not in EXPORT_FORMATS:
        raise InputError(f"there is no format {export_format!r}: use one of {', '.join(EXPORT_FORMATS)}")
    suffixes = REQUIRED_SUFFIXES.get(export_format)
    if suffixes and output_path.suffix.lower() not in suffixes:
        raise OutputError(
            f"{output_path} has the wrong extension for --to {export_format}: end the name with {suffixes[0]}"
        )
    for name, value in format_options.items():
        if value is not None and value is not False and export_format not in FORMATS_BY_OPTION[name]:
            flag = "--" + name.replace("_", "-")
            supported_formats = ", ".join(FORMATS_BY_OPTION[name])
            raise InputError(f"{flag} is only for {supported_formats}: omit it for {export_format}")


def _check_linked_duration(linked_video: VideoReader, plan: Plan) -> list[str]:
    """Return a warning if `linked_video` does not have the expected duration, and otherwise an empty list.

    An output of this program should last as long as the analyzed range, and any other video as long as the
    recording.
    """
    rendered_range = plan.video.bounded_range
    rendered_seconds = rendered_range.end - rendered_range.start
    expected_seconds = rendered_seconds if linked_video.is_enhanced else plan.video.duration
    actual_seconds = linked_video.container_duration_seconds
    if abs(actual_seconds - expected_seconds) <= LINKED_DURATION_TOLERANCE_SECONDS:
        return []
    return [
        f"{linked_video.path} is {actual_seconds:.1f} s long, not {expected_seconds:.1f} s: "
        "the exported times may not match it"
    ]


@dataclass(frozen=True)
class _PlanExporter:
    """Writes `plan` to `temporary_path`. Each public method returns notes on what the user should check."""

    plan: Plan
    inputs: JobInputs
    temporary_path: Path
    output_directory: Path  # Links in the output are relative to this.
    progress: ProgressCallback

    def write_chapter_list(self, export_format: str) -> list[str]:
        """Write the chapters in the `export_format` "vtt", "ffmetadata" or "youtube"."""
        formatters = {
            "vtt": chapter_lists.format_vtt_chapters,
            "ffmetadata": chapter_lists.format_ffmetadata_chapters,
            "youtube": chapter_lists.format_youtube_chapters,
        }
        chapter_ranges = chapter_lists.get_chapter_ranges(self.plan)
        text = formatters[export_format](chapter_ranges)
        self._write_text(text)
        if export_format == "youtube" and (merged_count := len(chapter_ranges) - text.count("\n")):
            return [
                f"{merged_count} chapter(s) are merged with others: YouTube needs "
                f"{chapter_lists.YOUTUBE_MIN_CHAPTER_SECONDS} s for each, and allows "
                f"{chapter_lists.YOUTUBE_MAX_DESCRIPTION_BYTES} bytes in a description"
            ]
        return []

    def write_timeline(
        self, export_format: str, linked_video: VideoReader | None, timecode: str | None
    ) -> list[str]:
        """Write an editor's timeline whose clips refer to `linked_video`, or else to the recording.

        `export_format` is one of `TIMELINE_FORMATS`. `timecode` is the timeline's start as HH:MM:SS:FF, or
        None for the camera's.
        """
        timeline = EditTimeline.from_plan(self.plan, self.inputs.video, linked_video, timecode)
        if export_format == "otio":
            self._write_text(format_otio(timeline, self.output_directory))
        elif export_format == "fcpxml":
            self._write_text(format_fcpxml(timeline, self.output_directory))
        elif export_format == "premiere":
            self._write_text(format_xmeml(timeline))
        else:
            self._write_text(format_marker_edl(timeline))
            return [
                f"the timeline must start at {timeline.start_timecode}: pass --timecode if yours does not"
            ]
        return []

    def write_corner_pins(self, export_format: str, screen_number: int | None) -> list[str]:
        """Write one screen's corner keyframes in the `export_format` "nuke" or "after-effects".

        `screen_number` counts from 1, and None selects the first screen.
        """
        video = self.inputs.video
        track = CornerPinTrack.from_plan(
            self.plan, 1 if screen_number is None else screen_number, FrameCounter.from_video(video)
        )
        if export_format == "nuke":
            self._write_text(format_nuke_script(track))
        else:
            self._write_text(format_after_effects_keyframes(track, video.normalizer.pixel_aspect_ratio))
        notes = []
        if screen_number is None and len(self.plan.screens) > 1:
            notes.append(f"this is screen 1 of {len(self.plan.screens)}: pass --pin-screen for another")
        if track.max_distortion_pixels > NOTICEABLE_DISTORTION_PIXELS:
            notes.append(
                f"lens distortion displaces the page by up to {track.max_distortion_pixels:.0f} px, "
                "which a corner pin cannot reproduce"
            )
        return notes

    def write_layer(self, export_format: str, timecode: str | None, exact_pages: bool) -> list[str]:
        """Write the analyzed range as a ProRes video, in the `export_format` "overlay" or "matte".

        `timecode` is its start as HH:MM:SS:FF, or None for the camera's. `exact_pages` uses the deck's pages
        unmodified, even where the screen differs.
        """
        full_video = self.inputs.video
        analyzed_range = self.plan.video.analyzed_range
        start_frame_index = FrameCounter.from_video(full_video).get_frame_index(analyzed_range.start)
        start_timecode = resolve_start_timecode(full_video, start_frame_index, timecode)
        rejected_frame_count = write_overlay(
            self.temporary_path,
            VideoReader(self.inputs.video_paths, analyzed_range),
            open_plates(self.inputs, ShotTable.from_plan(self.plan)),
            self.plan.screens,
            export_format == "matte",
            str(start_timecode),
            exact_pages,
            self.progress,
        )
        self.inputs.require_unchanged()
        if rejected_frame_count:
            return [
                f"{rejected_frame_count} frame(s) omit a planned page: the screen does not match it there"
            ]
        return []

    def write_player_page(
        self,
        linked_video: VideoReader | None,
        captions_path: Path | None,
        captions_encoding: str | None,
        all_pages: bool,
        show_inferred: bool,
    ) -> list[str]:
        """Write the HTML player, which plays `linked_video`, or else the recording.

        If `captions_path` is None, the transcript is the recording's own. `all_pages` adds the pages and
        content that were never shown, and `show_inferred` the unconfirmed pages inferred from the transcript.
        """
        video = linked_video or self.inputs.video
        # A render starts at the start of the analyzed range.
        is_render = linked_video and linked_video.is_enhanced
        origin_seconds = self.plan.video.analyzed_range.start if is_render else 0.0
        plates = open_plates(self.inputs, ShotTable.from_plan(self.plan))
        slides = PlayerSlideSource(self.plan, plates, all_pages, show_inferred, origin_seconds, self.progress)
        transcript = self._load_transcript(captions_path, captions_encoding, origin_seconds)
        cues = transcript.cues
        is_single_file = len(video.recording.source_files) == 1
        talk = PlayerTalk(escape_unprintable(video.path.name), video.path if is_single_file else None, cues)
        title = escape_unprintable(self.inputs.deck_paths[0].stem)
        incomplete_labels = write_player(self.temporary_path, self.output_directory, title, slides, [talk])
        notes = []
        if self.plan.has_unconfirmed_inferences and not show_inferred:
            notes.append(
                "pages that are only inferred from the transcript are omitted: "
                "confirm them, or pass --show-inferred"
            )
        if not (is_single_file and video.path.suffix.lower() in BROWSER_VIDEO_SUFFIXES):
            notes.append("browsers cannot play this recording: render it, and pass the result as --link")
        notes += transcript.notes
        if not cues:
            notes.append("there is no transcript: pass a caption file with --captions")
        if incomplete_labels:
            notes.append(
                f"parts of page(s) {', '.join(incomplete_labels)} were never seen on the "
                "screen, and are omitted or taken from the recording: --all-pages shows every page in full"
            )
        return notes

    def _load_transcript(
        self, captions_path: Path | None, encoding: str | None, origin_seconds: float
    ) -> Captions:
        """Return the sentences in the analyzed range, with times relative to `origin_seconds`.

        They come from `captions_path` or, if that is None, from the recording's sidecar or embedded captions.
        """
        decks = self.inputs.decks
        start, end = self.plan.video.analyzed_range
        deck_text = (
            line.text for index in decks.list_presented_slides() for line in decks.extract_text_lines(index)
        )
        captions = load_video_captions(self.inputs.video, captions_path, encoding, deck_text)
        sentences = [
            Cue(max(0.0, cue.start - origin_seconds), cue.end - origin_seconds, cue.text)
            for cue in segment_sentences(captions.cues)
            if cue.end > start and cue.start < end
        ]
        return Captions(sentences, captions.notes)

    def _write_text(self, text: str) -> None:
        self.temporary_path.write_bytes(text.encode())
