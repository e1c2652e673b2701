"""Supersampled page rasters, prefiltered for bilinear sampling at any position."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import cv2

from compositor.deck.collection import DeckCollection
from compositor.imaging.color import ColorSpace
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.geometry import Placement, Size
from compositor.matting.plate import StoredPlate
from compositor.matting.restoration import apply_elements
from compositor.media.frame import Planes
from compositor.numeric.arrays import Array, ByteImage, FloatImage, Matrix, Plane
from compositor.plan.model import Element, Slide
from compositor.render.warping.mesh import find_flat_blocks

SUPERSAMPLING = 2  # Texture pixels per frame pixel, on each axis.
# At that supersampling, the prefilter and bilinear sampling span one frame pixel, or one chroma sample.
LUMA_PREFILTER_SIGMA_PIXELS = 0.6
CHROMA_PREFILTER_SIGMA_PIXELS = 0.45
MAX_TEXTURE_SIDE_PIXELS = 5000
MAX_ANTIALIASED_AREA_PIXELS = 1_000_000


@dataclass(frozen=True, eq=False)
class PageTexture:
    """A whole page as sRGB, and as 4:2:0 Y'CbCr in a video's color space."""

    rgb: ByteImage
    luma: Plane
    cb: Plane
    cr: Plane

    @classmethod
    def from_rgb(cls, raster: ByteImage, color_space: ColorSpace) -> PageTexture:
        """Prefilter and convert an sRGB `raster`, which has `SUPERSAMPLING` times its displayed size."""
        rgb = apply_gaussian_blur(raster, LUMA_PREFILTER_SIGMA_PIXELS)
        del raster  # Rasters are large, and several workers may each hold one.
        video_rgb = color_space.convert_from_srgb(rgb)
        half_rgb = cv2.resize(video_rgb, (max(2, rgb.shape[1] // 2), max(2, rgb.shape[0] // 2)))
        luma = cv2.extractChannel(cv2.transform(video_rgb, color_space.rgb_to_yuv), 0)
        half_yuv = cv2.transform(half_rgb, color_space.rgb_to_yuv)
        cb = apply_gaussian_blur(cv2.extractChannel(half_yuv, 1), CHROMA_PREFILTER_SIGMA_PIXELS)
        cr = apply_gaussian_blur(cv2.extractChannel(half_yuv, 2), CHROMA_PREFILTER_SIGMA_PIXELS)
        return cls(rgb, luma, cb, cr)

    @property
    def planes(self) -> Planes:
        return self.luma, self.cb, self.cr

    @cached_property
    def flat_blocks(self) -> list[Array]:
        """The result of `find_flat_blocks` for each of `planes`."""
        return [find_flat_blocks(plane) for plane in self.planes]

    def apply_color_transform(self, color_transform: Matrix) -> PageTexture:
        """Return a texture whose Y'CbCr is mapped by a (3, 4) affine matrix. `rgb` is unchanged."""
        size = self.luma.shape[::-1]
        full_yuv = cv2.merge([self.luma, cv2.resize(self.cb, size), cv2.resize(self.cr, size)])
        half_yuv = cv2.merge([cv2.resize(self.luma, self.cb.shape[::-1]), self.cb, self.cr])
        cb, cr = cv2.split(cv2.transform(half_yuv, color_transform[1:]))
        return PageTexture(self.rgb, cv2.transform(full_yuv, color_transform[:1]), cb, cr)

    def crossfade(self, other: PageTexture, weights: FloatImage) -> PageTexture:
        """Return a blend of this texture and `other`, which has the same size.

        `weights` is a low-resolution image over the page: the weight of `other`, from 0 to 1.
        """

        def mix_images(first: Array, second: Array) -> Array:
            if weights.size == 1:
                return cv2.addWeighted(first, 1 - weights.item(), second, weights.item(), 0)
            pixel_weights = cv2.resize(weights, first.shape[1::-1])
            return cv2.blendLinear(first, second, 1 - pixel_weights, pixel_weights)

        rgb = mix_images(self.rgb, other.rgb)
        return PageTexture(rgb, *map(mix_images, self.planes, other.planes, strict=True))


_LIVE_TEXTURES: WeakValueDictionary[object, PageTexture] = WeakValueDictionary()


def get_texture_size(placement: Placement) -> Size:
    """Return the (width, height) of the texture for `placement`: `SUPERSAMPLING` times its longer sides.

    Each is limited to `MAX_TEXTURE_SIDE_PIXELS`.
    """
    top, right, bottom, left = placement.side_lengths
    width = min(MAX_TEXTURE_SIDE_PIXELS, round(SUPERSAMPLING * max(top, bottom)))
    height = min(MAX_TEXTURE_SIDE_PIXELS, round(SUPERSAMPLING * max(left, right)))
    return width, height


def load_page_texture(
    decks: DeckCollection,
    color_space: ColorSpace,
    slide: Slide,
    size: Size,
    elements: tuple[Element, ...] = (),
    plate: StoredPlate | None = None,
) -> PageTexture:
    """Rasterize `slide` to a texture of `size`, or share one that is still referenced elsewhere.

    `elements` are the words and drawings in which the screen differs from the deck. They are applied to the
    raster, with pixels from the clean `plate`.
    """
    cache_key = decks, color_space, slide, size, elements, plate
    texture = _LIVE_TEXTURES.get(cache_key)
    if texture is None:
        raster = apply_elements(
            _rasterize_antialiased(decks, slide, size), elements, plate.decode() if plate else None
        )
        texture = PageTexture.from_rgb(raster, color_space)
        _LIVE_TEXTURES[cache_key] = texture
    return texture


def _rasterize_antialiased(decks: DeckCollection, slide: Slide, size: Size) -> ByteImage:
    """Return `slide` as RGB of `size`. Up to `MAX_ANTIALIASED_AREA_PIXELS`, it is supersampled by 2.

    MuPDF rounds the bounds of embedded images out to whole pixels, which is visible on a small screen.
    """
    if size[0] * size[1] > MAX_ANTIALIASED_AREA_PIXELS:
        return decks.rasterize(slide, size)
    return cv2.resize(decks.rasterize(slide, (2 * size[0], 2 * size[1])), size, interpolation=cv2.INTER_AREA)
