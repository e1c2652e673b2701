"""Rendering of a run of consecutive chunks from one stream of decoded frames."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

from compositor.jobs.chunks.partition import Chunk
from compositor.matting.source import PlateSource
from compositor.media.frame import Frame
from compositor.plan.issues import add_issue
from compositor.render.frame_renderer import FrameRenderer, RenderDiagnostics
from compositor.render.output_format import OutputFormat


class RunRenderer:
    """Routes frames to one `FrameRenderer` per chunk, so that each chunk is the same as if rendered alone.

    A chunk's lead-in, the frames just before its start, warms up its renderer and produces no output.
    """

    def __init__(self, run: Sequence[Chunk], output_format: OutputFormat, plates: PlateSource) -> None:
        """Prepare to render `run`: chunks in order, each of which starts where the previous one ends."""
        self._output_format = output_format
        self._plates = plates
        self._pending_chunks = deque(run)
        # The current chunk, followed by those whose lead-in has begun.
        self._active_renderers = deque[tuple[Chunk, FrameRenderer]]()
        self._diagnostics_by_entry = {chunk.entry_name: RenderDiagnostics() for chunk in run}

    def render_frame(self, frame: Frame) -> tuple[Chunk, Frame] | None:
        """Return the chunk of `frame` and the output frame, or None during the first chunk's lead-in.

        Frames must arrive in order, and end before the last chunk does. `frame` may be modified in place.
        """
        while self._pending_chunks and self._pending_chunks[0].lead_in_start <= frame.time:
            self._activate_chunk(self._pending_chunks.popleft())
        while self._active_renderers[0][0].end <= frame.time:
            self._active_renderers.popleft()
        # Later chunks read the frame first, because rendering modifies it.
        for _, next_renderer in islice(self._active_renderers, 1, None):
            next_renderer.warm_up(frame)
        chunk, renderer = self._active_renderers[0]
        if frame.time < chunk.start:
            renderer.warm_up(frame)
            return None
        output_frame, frame_diagnostics = renderer.render_frame(frame)
        chunk_diagnostics = self.get_diagnostics(chunk)
        for issue in frame_diagnostics.issues:
            add_issue(chunk_diagnostics.issues, issue)
        chunk_diagnostics.unplanned_change_times.extend(frame_diagnostics.unplanned_change_times)
        return chunk, output_frame

    def get_diagnostics(self, chunk: Chunk) -> RenderDiagnostics:
        """Return the diagnostics of the frames of `chunk` that have been rendered."""
        return self._diagnostics_by_entry[chunk.entry_name]

    def _activate_chunk(self, chunk: Chunk) -> None:
        """Create the renderer of `chunk`, whose lead-in has begun, so that it receives the next frames."""
        renderer = FrameRenderer(chunk.screens, self._output_format, self._plates, chunk.scene)
        self._active_renderers.append((chunk, renderer))
