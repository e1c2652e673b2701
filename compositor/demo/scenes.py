"""Named scenes for the accuracy benchmark and the tests, recorded with ground truth for every frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np

from compositor.deck.generator import SlideContent
from compositor.demo.camera import FRAME_SIZE, SCREEN, MovingCamera, get_handheld_pose
from compositor.demo.difficulties import Difficulties
from compositor.demo.lecturer import Lecturer
from compositor.demo.occluders import PasserBy
from compositor.demo.recording import People, get_walking_lecturer, simulate_recording
from compositor.demo.slides import (
    REVISIONS,
    Projection,
    generate_contents,
    project_builds,
    project_deck,
    project_ink,
    project_revisions,
)
from compositor.demo.truth import FrameTruth
from compositor.demo.warp import PageWarp
from compositor.imaging.geometry import Placement
from compositor.numeric.arrays import ByteImage, Mask


@dataclass(frozen=True)
class SimulatedScene:
    """The room, people, slides and camera of a scene. `lecturer` and `passer_by` take the frame index."""

    difficulties: Difficulties = field(default_factory=Difficulties)
    lecturer: Callable[[int], People] = get_walking_lecturer
    passer_by: Callable[[int], PasserBy | None] = lambda frame_index: None
    project: Callable[[Path, Sequence[SlideContent], int], list[Projection]] = project_deck
    camera: MovingCamera | None = None
    screen: Placement = SCREEN


@dataclass(frozen=True)
class LabeledRecording:
    """The files of a recorded scene, and the ground truth for each of its frames."""

    video_path: Path
    deck_path: Path
    truths: list[FrameTruth]


def _get_two_people(frame_index: int) -> list[Lecturer]:
    """Return the walking lecturer, and in front a second person who crosses from the left."""
    return [get_walking_lecturer(frame_index), Lecturer(0.25 + 0.01 * frame_index, shirt=(50, 90, 160))]


def _get_striped_lecturer(frame_index: int) -> Lecturer:
    """Return the walking lecturer in a striped shirt."""
    return replace(get_walking_lecturer(frame_index), stripe_contrast=0.7)


def _get_passer_by(frame_index: int) -> PasserBy:
    """Return a person who crosses the frame from left to right, from about frame 8 to frame 16."""
    return PasserBy(0.12 * (frame_index - 8))


DIFFICULT_SCENES = {
    "hot_spot": SimulatedScene(Difficulties(hot_spot_gain=1.5)),
    "s_curve_and_clipping": SimulatedScene(Difficulties(s_curve_strength=0.7, highlight_gain=1.3)),
    "crosstalk": SimulatedScene(Difficulties(crosstalk=0.4)),
    "perspective_shadow": SimulatedScene(Difficulties(shadow_scale=1.25)),
    "displaced_text": SimulatedScene(Difficulties(text_displacement_px=1.5)),
    "static_occluders": SimulatedScene(Difficulties(has_laptop=True, has_lectern=True)),
    "black_border": SimulatedScene(Difficulties(border_px=44)),
    "two_people": SimulatedScene(lecturer=_get_two_people),
    "textured_clothes": SimulatedScene(lecturer=_get_striped_lecturer),
    "passer_by": SimulatedScene(passer_by=_get_passer_by),
}
SCENES = {
    "plain": SimulatedScene(),
    **DIFFICULT_SCENES,
    "all_difficulties": SimulatedScene(
        Difficulties(
            hot_spot_gain=1.5,
            s_curve_strength=0.7,
            highlight_gain=1.3,
            crosstalk=0.4,
            shadow_scale=1.25,
            text_displacement_px=1.5,
            border_px=44,
            has_laptop=True,
            has_lectern=True,
        ),
        lambda frame_index: [replace(person, stripe_contrast=0.7) for person in _get_two_people(frame_index)],
        _get_passer_by,
    ),
    "still_person": SimulatedScene(lecturer=lambda frame_index: Lecturer(0.62)),
    "handheld": SimulatedScene(camera=MovingCamera(get_handheld_pose)),
    "ink_and_pointer": SimulatedScene(project=project_ink),
    "missing_build": SimulatedScene(project=project_builds),
    "revised_deck": SimulatedScene(
        project=partial(project_revisions, revisions=[REVISIONS[name] for name in ("word", "digit", "color")])
    ),
}


def record_scene(
    scene: SimulatedScene, directory: Path, page_count: int, frames_per_page: int, seed: int = 0
) -> LabeledRecording:
    """Simulate `scene`, write talk.mp4 and deck.pdf into `directory`, and return the ground truth.

    `seed` selects the pages' words and the sensor noise.
    """
    video_path = directory / "talk.mp4"
    deck_path = directory / "deck.pdf"
    projections = scene.project(deck_path, generate_contents(page_count, seed), frames_per_page)
    recording = simulate_recording(
        video_path,
        [[projection.screen_image] for projection in projections],
        [scene.screen],
        scene.lecturer,
        postprocess=scene.camera,
        difficulties=scene.difficulties,
        passer_by=scene.passer_by,
        seed=seed,
    )
    build_warp = lru_cache(maxsize=1)(PageWarp)

    @cache
    def warp_projection(
        projection: Projection, placement: Placement
    ) -> tuple[ByteImage, ByteImage, Mask, Mask]:
        """Return the screen's image, the deck's, the page mask and the camera region, in frame space."""
        warp = build_warp(placement)
        mask = warp.compute_mask()
        region = projection.camera_region
        camera_region = np.zeros_like(mask) if region is None else warp.warp_image(region) > 0
        screen_image, deck_image = map(warp.warp_image, (projection.screen_image, projection.deck_image))
        return screen_image, deck_image, mask, camera_region

    truths = []
    for index, (projection, frame) in enumerate(zip(projections, recording.frames, strict=True)):
        placement = scene.screen
        layers = [frame.image, frame.foreground_coverage, frame.shadow_coverage, frame.border_coverage]
        if scene.camera:
            placement = Placement(scene.camera.compute_corners(index, scene.screen), FRAME_SIZE)
            layers = [scene.camera.warp_image(index, layer) for layer in layers]
        input_image, foreground, shadow, border = layers
        screen_image, deck_image, screen_mask, camera_region = warp_projection(projection, placement)
        truths.append(
            FrameTruth(
                page_number=projection.page_number,
                placement=placement,
                input_image=input_image,
                screen_image=screen_image,
                deck_image=deck_image,
                screen_mask=screen_mask & (border < 0.5),
                border_mask=border >= 0.5,
                camera_region=camera_region,
                foreground=foreground.clip(0, 1),
                shadow=shadow,
            )
        )
    return LabeledRecording(video_path, deck_path, truths)
