"""`EnhanceSlides`, an effect for MoviePy 2. See docs/moviepy.md."""

from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from types import CellType, FunctionType, MethodType
from typing import Any

import cv2

from compositor.api import analyze
from compositor.core.errors import InputError
from compositor.core.progress import ProgressCallback, ignore_progress
from compositor.core.time_range import TIMESTAMP_TOLERANCE_SECONDS
from compositor.imaging.geometry import Size
from compositor.jobs.inputs import StrPath, StrPaths, get_plan_inputs, require_matching_inputs, resolve_plan
from compositor.jobs.measure import open_plates
from compositor.matting.source import ShotTable
from compositor.numeric.arrays import ByteImage
from compositor.options import DEFAULT_OPTIONS, Options
from compositor.plan.model import Plan
from compositor.render.compositing.cpu_backend import CpuBackend
from compositor.render.random_access import LayeredFrameReader, composite_to_rgb

try:
    from moviepy import Effect, VideoClip
except ImportError as error:
    raise ImportError("EnhanceSlides needs MoviePy 2: install the extra 'moviepy'") from error

_APPLY_FIRST_REMEDY = "apply EnhanceSlides to the VideoFileClip first"


@dataclass
class EnhanceSlides(Effect):
    """Insert the sharp pages into a `VideoFileClip`, or into a clip that was derived from one.

    The result is a copy of the clip with another reader. So the clip's earlier temporal and spatial
    transformations apply to enhanced frames, and the effect does not need to know them.

    Attributes:
        decks: One deck or several. With a `plan`, needed only if they have moved.
        plan: A plan or the path of one. If None, the clip's file is analyzed when the effect is applied.
        options: Options for that analysis, and `exact_pages` for rendering.
        progress: Progress callback for that analysis.
    """

    decks: StrPaths = ()
    plan: Plan | StrPath | None = None
    options: Options = DEFAULT_OPTIONS
    progress: ProgressCallback = ignore_progress
    # MoviePy applies a shallow copy of an effect, so all copies share this cache.
    _plan_by_video: dict[Path, Plan] = field(default_factory=dict, init=False, repr=False, compare=False)

    def apply(self, clip: Any) -> Any:
        """Return an enhanced copy of `clip`. Raise `InputError` if its frames do not come from one reader."""
        reader = getattr(clip, "reader", None)
        if reader is None or not hasattr(reader, "rotation") or clip.is_mask or clip.memoize:
            raise InputError(
                f"this {type(clip).__name__} is concatenated, memoized, closed or not from a video file: "
                f"{_APPLY_FIRST_REMEDY}"
            )
        video_path = Path(reader.filename).resolve()
        plan = self._load_plan(video_path)
        enhanced_reader = _EnhancedReader(plan, video_path, self.decks, clip, self.options.exact_pages)
        rebound_clip = _copy_with_reader(clip, reader, enhanced_reader)
        # This fetches one frame, to measure its size. The result keeps `reader`, which its `close` releases.
        enhanced_clip = clip.with_updated_frame_function(rebound_clip.get_frame)
        if not enhanced_reader.is_used:
            raise InputError(
                f"the clip of {video_path.name} is already enhanced, or no longer reads that file: "
                f"{_APPLY_FIRST_REMEDY}, and only once"
            )
        return enhanced_clip

    def _load_plan(self, video_path: Path) -> Plan:
        """Return `plan` if it was given, or else the cached analysis of `video_path`."""
        if self.plan is not None:
            return resolve_plan(self.plan)[0]
        if video_path not in self._plan_by_video:
            result = analyze(video_path, self.decks, options=self.options, progress=self.progress)
            self._plan_by_video[video_path] = result.plan
        return self._plan_by_video[video_path]


def _copy_with_reader(clip: Any, old_reader: object, new_reader: _EnhancedReader) -> Any:
    """Return a copy of `clip` whose frames come from `new_reader`. No existing object is modified.

    A derived clip's frame function is a closure over its parent clip, or a method of it. The chain ends in a
    closure over the `VideoFileClip`, which calls that clip's reader. All of this chain is copied.
    """
    copy_by_id: dict[int, Any] = {}

    def copy_if_source_clip(value: Any) -> Any:
        if not (isinstance(value, VideoClip) and getattr(value, "reader", None) is old_reader):
            return value
        if id(value) not in copy_by_id:
            copied_clip = copy_by_id[id(value)] = value.copy()
            copied_clip.reader = new_reader
            copied_clip.memoized_t = None
            copied_clip.frame_function = copy_frame_function(value.frame_function)
        return copy_by_id[id(value)]

    def copy_cell(cell: CellType) -> CellType:
        value = copy_if_source_clip(cell.cell_contents)
        return cell if value is cell.cell_contents else CellType(value)

    def copy_frame_function(function: Any) -> Any:
        if isinstance(function, MethodType):
            return MethodType(function.__func__, copy_if_source_clip(function.__self__))
        if isinstance(function, FunctionType) and function.__closure__:
            return FunctionType(
                function.__code__,
                function.__globals__,
                argdefs=function.__defaults__,
                closure=tuple(map(copy_cell, function.__closure__)),
                kwdefaults=function.__kwdefaults__,
            )
        return function

    return copy_if_source_clip(clip)


class _EnhancedReader:
    """Decodes and enhances the frames of `video_path`, at the size that the reader of `clip` would return."""

    def __init__(self, plan: Plan, video_path: Path, decks: StrPaths, clip: Any, exact_pages: bool) -> None:
        """Open the inputs, or raise `InputError` if they do not match `plan`.

        If `decks` is empty, the plan's decks are used. `exact_pages` omits the screen's annotations and other
        differences from the deck.
        """
        inputs = get_plan_inputs(plan, video_path, decks)
        require_matching_inputs(inputs, plan)
        video = inputs.video
        plates = open_plates(inputs, ShotTable.from_plan(plan))
        self._lock = Lock()  # The frame reader and the backends are not thread-safe.
        self._frame_reader = LayeredFrameReader(video, plates, plan.screens, exact_pages)
        self._color_space = video.color_space
        self._backends = [CpuBackend() for _ in plan.screens]
        self._source_size, self._output_size = _resolve_frame_sizes(clip, video.size)
        self.is_used = False

    def get_frame(self, time: float) -> ByteImage:
        """Return the enhanced frame at `time` seconds, as uint8 (height, width, 3) RGB."""
        self.is_used = True
        with self._lock:
            frame, layers = self._frame_reader.read_frame(max(0.0, float(time)) + TIMESTAMP_TOLERANCE_SECONDS)
            image = composite_to_rgb(frame, layers, self._color_space, self._backends)
        source_width, source_height = self._source_size
        image = image[:source_height, :source_width]  # The decoder pads an odd width or height.
        if self._output_size == self._source_size:
            return image
        return cv2.resize(image, self._output_size, interpolation=cv2.INTER_AREA)


def _resolve_frame_sizes(clip: Any, decoded_size: Size) -> tuple[Size, Size]:
    """Return the upright size of the video of `clip`, and the size of the frames that its reader must return.

    `decoded_size` is the size of this package's decoded frames, which are upright and padded to even sides.
    """
    reader = clip.reader
    width, height = reader.infos["video_size"]
    if reader.rotation in (90, 270):
        width, height = height, width
    if (width + width % 2, height + height % 2) == decoded_size:
        return (width, height), tuple(reader.size)
    # MoviePy has missed the rotation, so any size that it derived from its own would be wrong.
    if tuple(clip.size) != (width, height):
        raise InputError(
            f"MoviePy reads the rotated video {Path(reader.filename).name} as {width}x{height}, not "
            f"{height}x{width}: {_APPLY_FIRST_REMEDY}, then resize or crop it"
        )
    return (height, width), (height, width)
