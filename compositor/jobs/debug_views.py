"""The job that writes a plan's debug views as images."""

import math
from pathlib import Path

import cv2

from compositor.core.output_files import stage_outputs, translate_write_errors
from compositor.core.progress import ProgressCallback, Stage, ignore_progress
from compositor.core.time_range import TimeRange
from compositor.jobs.inputs import StrPath, get_plan_inputs, require_matching_inputs, resolve_plan
from compositor.jobs.measure import open_plates
from compositor.matting.source import ShotTable
from compositor.numeric.arrays import ByteImage, Plane
from compositor.plan.model import Plan
from compositor.render.debug_views import draw_debug_views


def write_debug_views(
    plan: Plan | StrPath,
    output_directory: StrPath,
    *,
    start: float = 0.0,
    end: float = math.inf,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Write PNG images that show how the mattes of `plan` are estimated to `output_directory`.

    There are five for each clean plate, which is the screen as the camera saw it with nothing in front: the
    plate, its element states, and one frame's residual, labels and alpha. Only spans that overlap `start` to
    `end`, in seconds, are drawn. The directory is created if necessary.
    """
    plan, _ = resolve_plan(plan)
    directory = Path(output_directory)
    inputs = get_plan_inputs(plan)
    require_matching_inputs(inputs, plan)
    with translate_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
    plates = open_plates(inputs, ShotTable.from_plan(plan))
    for screen_index, screen in enumerate(plan.screens):
        for time, view_name, image in draw_debug_views(plates, screen_index, screen, TimeRange(start, end)):
            path = directory / f"screen{screen_index + 1}-{time:09.3f}-{view_name}.png"
            with stage_outputs([path], inputs.all_paths, overwrite) as temporary_paths:
                temporary_paths[path].write_bytes(_encode_png(image))
            completed_screens = screen_index + time / plan.video.duration
            progress(Stage.WRITING_DEBUG_VIEWS, completed_screens / len(plan.screens))


def _encode_png(image: ByteImage | Plane) -> bytes:
    """Encode an RGB or grayscale image. OpenCV expects BGR order."""
    _, buffer = cv2.imencode(".png", image[..., ::-1] if image.ndim == 3 else image)
    return buffer.tobytes()
