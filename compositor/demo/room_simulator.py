"""A simulated lecture room: a tinted projector, a washed-out screen and a defocused, noisy camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from compositor.demo.difficulties import Difficulties
from compositor.demo.lecturer import Lecturer
from compositor.demo.occluders import PasserBy, draw_fixtures
from compositor.demo.warp import PageWarp
from compositor.imaging.color import decode_gamma, encode_gamma
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.geometry import Placement, Size
from compositor.numeric.arrays import ByteImage, FloatImage, Plane

# Light is linear RGB.
AMBIENT_LIGHT = np.array([0.2, 0.17, 0.13], np.float32)
FOREGROUND_AMBIENT_GAIN = 2  # People and furniture get more ambient light than the wall.
PROJECTOR_WHITE = np.array([0.42, 0.55, 0.56], np.float32)
PROJECTOR_BLACK_FRACTION = 0.05  # Of PROJECTOR_WHITE.
# Positions and lengths on the screen are in page coordinates, from 0 to 1.
VIGNETTE_CENTER = 0.45
VIGNETTE_STRENGTH = 0.6  # Fraction of the light lost per squared distance from VIGNETTE_CENTER.
HOT_SPOT_CENTER = (0.55, 0.4)
HOT_SPOT_SIGMA = 0.16
SCREEN_FRAME_MARGIN = 0.055
SCREEN_SURFACE_MARGIN = 0.04

SHADOW_OFFSET_FRACTION = (0.022, 0.015)  # Of the frame's width and height.
PENUMBRA_SIGMA_PX = 1.0
BACKGROUND_BLUR_SIGMA_PX = 0.8
DEFOCUS_SIGMA_PX = 0.9
NOISE_SIGMA_CODE_VALUES = 2.0
NOISE_PADDING_PX = 32  # Each frame crops one padded noise field at a random offset, which is fast.
DEFAULT_EXPOSURE = 0.6

WALL_COLOR = (150, 140, 125)
FLOOR_COLOR = (95, 70, 55)
PANEL_COLOR = (120, 90, 65)
SCREEN_FRAME_COLOR = (40, 40, 40)
SCREEN_SURFACE_COLOR = (240, 240, 240)


@dataclass(frozen=True)
class SimulatedFrame:
    """One camera frame and its ground truth. The coverages are (h, w), from 0 to 1."""

    image: ByteImage  # RGB.
    lecturer_coverage: FloatImage  # All people in the projector's beam.
    shadow_coverage: FloatImage  # Only where the camera sees the shadow.
    fixture_coverage: FloatImage
    passer_by_coverage: FloatImage
    border_coverage: FloatImage

    @property
    def foreground_coverage(self) -> FloatImage:
        """The combined coverage of people and static occluders."""
        return 1 - (1 - self.lecturer_coverage) * (1 - self.fixture_coverage) * (1 - self.passer_by_coverage)


@dataclass(frozen=True)
class _Scene:
    """A frame before the sensor's noise, with what it was rendered from."""

    projector_light: FloatImage
    settings: tuple[tuple[Lecturer, ...], float, PasserBy | None]
    code_values: FloatImage  # (h, w, 3), which may exceed 255.
    coverages: tuple[FloatImage, FloatImage, FloatImage, FloatImage]  # In the order of `SimulatedFrame`.


class RoomSimulator:
    """A fixed camera that faces `screens`. `seed` selects the sensor noise.

    Call `project_pages` whenever a page changes, and `capture_frame` with its result for each frame.
    """

    def __init__(
        self, screens: Sequence[Placement], seed: int = 0, difficulties: Difficulties | None = None
    ) -> None:
        """Draw the static background and the noise field. All `screens` must have the same frame size."""
        self.screens = screens
        self.frame_size = screens[0].frame_size
        self.difficulties = difficulties or Difficulties()
        width, height = self.frame_size
        self._warps = [PageWarp(screen) for screen in screens]
        self._random = np.random.default_rng(seed)
        noise_shape = (height + NOISE_PADDING_PX, width + NOISE_PADDING_PX, 1)
        self._noise = self._random.normal(0, NOISE_SIGMA_CODE_VALUES, noise_shape).astype(np.float32)
        self._noise = self._noise.repeat(3, 2)  # Broadcasting over the channels is several times slower.
        background = _draw_background(self.frame_size, self._warps)
        self._reflectance = apply_gaussian_blur(decode_gamma(background), BACKGROUND_BLUR_SIGMA_PX)
        self._last_scene: _Scene | None = None
        self._fixture_image, self._fixture_coverage = draw_fixtures(self.difficulties, self.frame_size)
        border_px = self.difficulties.border_px
        self._border_coverage = np.ones((height, width), np.float32)
        self._border_coverage[border_px : height - border_px, border_px : width - border_px] = 0

    def warp_page(self, screen_index: int, page: ByteImage) -> ByteImage:
        """Return the RGB image `page` in frame space, sharp and in its own colors, with black around it."""
        return self._warps[screen_index].warp_image(page)

    def project_pages(self, pages: Sequence[ByteImage | None]) -> FloatImage:
        """Return the linear (h, w, 3) RGB light that the projectors add, in frame space.

        `pages` has an RGB image for each screen, or None if its projector is off.
        """
        light = np.zeros_like(self._reflectance)
        for screen_index, page in enumerate(pages):
            if page is None:
                continue
            white = decode_gamma(self.warp_page(screen_index, np.full_like(page, 255)))
            content = decode_gamma(self.warp_page(screen_index, self._displace_text(screen_index, page)))
            gain = self._compute_projector_gain(screen_index)
            light += (content + PROJECTOR_BLACK_FRACTION * white) * PROJECTOR_WHITE * gain
        return light

    def capture_frame(
        self,
        projector_light: FloatImage,
        lecturer: Lecturer | Sequence[Lecturer] | None = None,
        exposure: float = DEFAULT_EXPOSURE,
        passer_by: PasserBy | None = None,
    ) -> SimulatedFrame:
        """Simulate one frame under `projector_light`, a result of `project_pages`.

        Several people in `lecturer` are ordered from back to front. `exposure` multiplies linear light.
        """
        people = (lecturer,) if isinstance(lecturer, Lecturer) else tuple(lecturer or ())
        settings = people, exposure, passer_by
        scene = self._last_scene
        if not (scene and scene.projector_light is projector_light and scene.settings == settings):
            scene = self._last_scene = self._render_scene(projector_light, *settings)
        return SimulatedFrame(self._read_sensor(scene.code_values), *scene.coverages, self._border_coverage)

    def _render_scene(
        self,
        projector_light: FloatImage,
        people: tuple[Lecturer, ...],
        exposure: float,
        passer_by: PasserBy | None,
    ) -> _Scene:
        """Return the noise-free image and the coverages for the arguments of `capture_frame`."""
        no_coverage: FloatImage = np.zeros(self.frame_size[::-1], np.float32)
        lecturer_coverage = shadow_coverage = fixture_coverage = passer_by_coverage = no_coverage
        light = self._reflectance * (AMBIENT_LIGHT + projector_light)
        if people:
            light, lecturer_coverage, shadow_coverage = self._composite_people(light, projector_light, people)
        if self._fixture_coverage.any():
            light, fixture_coverage = _composite_unlit(light, self._fixture_image, self._fixture_coverage)
        if passer_by:
            light, passer_by_coverage = _composite_unlit(light, *passer_by.draw(self.frame_size))
        for coverage in (lecturer_coverage, fixture_coverage, passer_by_coverage, self._border_coverage):
            shadow_coverage = shadow_coverage * (1 - coverage)
        exposed_light = apply_gaussian_blur(light, DEFOCUS_SIGMA_PX) * np.float32(exposure)
        return _Scene(
            projector_light,
            (people, exposure, passer_by),
            self._apply_camera_response(exposed_light),
            (lecturer_coverage, shadow_coverage, fixture_coverage, passer_by_coverage),
        )

    def _compute_projector_gain(self, screen_index: int) -> FloatImage:
        """Return the (h, w, 1) gain of a projector's vignette and hot spot."""
        page_points = self._warps[screen_index].page_points
        gain = 1 - VIGNETTE_STRENGTH * ((page_points - VIGNETTE_CENTER) ** 2).sum(-1, keepdims=True)
        if hot_spot_gain := self.difficulties.hot_spot_gain:
            squared_radius = ((page_points - HOT_SPOT_CENTER) ** 2).sum(-1, keepdims=True)
            gain *= 1 + hot_spot_gain * np.exp(-squared_radius / (2 * HOT_SPOT_SIGMA**2))
        return gain.clip(0)

    def _displace_text(self, screen_index: int, page: ByteImage) -> ByteImage:
        """Return `page` shifted horizontally by a smooth field that is zero at its left and right edges.

        The largest shift is `difficulties.text_displacement_px` frame pixels on the screen at `screen_index`.
        """
        if not self.difficulties.text_displacement_px:
            return page
        height, width = page.shape[:2]
        amplitude = self.difficulties.text_displacement_px * width / self.screens[screen_index].mean_size[0]
        x, y = np.meshgrid(np.arange(width), np.arange(height))
        shift = amplitude * np.sin(3 * np.pi * x / width) * np.cos(3 * np.pi * y / height)
        source_points = np.dstack([x + shift, y]).astype(np.float32)
        return cv2.remap(page, source_points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _composite_people(
        self, light: FloatImage, projector_light: FloatImage, people: Sequence[Lecturer]
    ) -> tuple[FloatImage, FloatImage, FloatImage]:
        """Composite `people` and their shadow over `light`. It and `projector_light` are linear (h, w, 3).

        Return the new light, the people's coverage and the shadow's coverage, which are (h, w) from 0 to 1.
        """
        image, coverage = _draw_people(people, self.frame_size)
        alpha = coverage.astype(np.float32) / 255
        scale = self.difficulties.shadow_scale
        offset_px = (np.array(SHADOW_OFFSET_FRACTION) + (1 - scale) * np.array([0.5, 1])) * self.frame_size
        body_to_shadow = np.column_stack([scale * np.eye(2), offset_px])
        shadow = apply_gaussian_blur(
            cv2.warpAffine(alpha, body_to_shadow, self.frame_size), PENUMBRA_SIGMA_PX
        )
        # The light that is missing from the shadow falls on the people, including the page's text.
        intercepted_light = cv2.warpAffine(
            projector_light, body_to_shadow, self.frame_size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        )
        background = light - self._reflectance * projector_light * shadow[..., None]
        foreground = decode_gamma(image) * (FOREGROUND_AMBIENT_GAIN * AMBIENT_LIGHT + intercepted_light)
        return background * (1 - alpha[..., None]) + foreground, alpha, shadow

    def _read_sensor(self, code_values: FloatImage) -> ByteImage:
        """Return the RGB image of the noise-free `code_values`, with fresh noise and the black border."""
        width, height = self.frame_size
        x, y = self._random.integers(NOISE_PADDING_PX, size=2)
        image = (code_values + self._noise[y : y + height, x : x + width]).clip(0, 255).astype(np.uint8)
        image[self._border_coverage > 0] = 0
        return image

    def _apply_camera_response(self, light: FloatImage) -> FloatImage:
        """Convert linear `light` to code values, which may exceed 255."""
        if crosstalk := self.difficulties.crosstalk:
            light = (1 - crosstalk) * light + crosstalk * light.mean(-1, keepdims=True)
        code_values = encode_gamma(light).astype(np.float32)
        if strength := self.difficulties.s_curve_strength:
            level = (code_values / 255).clip(0, 1)
            code_values = (1 - strength) * code_values + strength * 255 * level**2 * (3 - 2 * level)
        return code_values * self.difficulties.highlight_gain


def _draw_background(frame_size: Size, warps: Sequence[PageWarp]) -> ByteImage:
    """Return the RGB surface colors of the wall, its panels, the floor, and a screen for each of `warps`."""
    width, height = frame_size
    panel_top = round(0.8 * height)
    floor_top = round(0.88 * height)
    panel_width = width // 12
    image = np.full((height, width, 3), WALL_COLOR, np.uint8)
    image[floor_top:] = FLOOR_COLOR
    for left in range(0, width, panel_width):
        image[panel_top:floor_top, left + 2 : left + panel_width] = PANEL_COLOR
    layers = [(SCREEN_FRAME_MARGIN, SCREEN_FRAME_COLOR), (SCREEN_SURFACE_MARGIN, SCREEN_SURFACE_COLOR)]
    for margin, color in layers:
        for warp in warps:
            image[(np.abs(warp.page_points - 0.5) < 0.5 + margin).all(-1)] = color
    return image


def _draw_people(people: Sequence[Lecturer], frame_size: Size) -> tuple[ByteImage, Plane]:
    """Return the premultiplied RGB image and the coverage of `people`, composited from back to front.

    The coverage is uint8, from 0 to 255.
    """
    image, coverage = people[0].draw(frame_size)
    for person in people[1:]:
        front_image, front_coverage = person.draw(frame_size)
        transparency = 1 - front_coverage / 255
        image = (front_image + image * transparency[..., None]).clip(0, 255).astype(np.uint8)
        coverage = np.rint(front_coverage + coverage * transparency).astype(np.uint8)
    return image, coverage


def _composite_unlit(light: FloatImage, image: ByteImage, coverage: Plane) -> tuple[FloatImage, FloatImage]:
    """Composite an occluder that only ambient light reaches over the linear `light`.

    `image` is premultiplied, gamma-encoded RGB, and `coverage` is from 0 to 255. Return the new light and the
    occluder's alpha, from 0 to 1.
    """
    alpha = coverage.astype(np.float32) / 255
    straight_image = (image / np.maximum(alpha, 1 / 255)[..., None]).clip(0, 255).astype(np.uint8)
    occluder_light = decode_gamma(straight_image) * FOREGROUND_AMBIENT_GAIN * AMBIENT_LIGHT
    return light + alpha[..., None] * (occluder_light - light), alpha
