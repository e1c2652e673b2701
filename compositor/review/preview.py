"""The data from which the review page draws one frame in WebGL: the source planes and each screen's layer."""

import zlib
from typing import Annotated

import cv2
import msgspec
import numpy as np
from msgspec import Meta, Struct

from compositor.deck.collection import DeckCollection
from compositor.imaging.geometry import Placement
from compositor.jobs.measure import open_plates
from compositor.matting.source import ShotTable
from compositor.media.decode.frame_cache import CachedVideoReader
from compositor.media.frame import Frame
from compositor.plan.model import Plan, Screen, Slide
from compositor.render.compositing.layer import IDENTITY_COLOR_TRANSFORM, SlideLayer
from compositor.render.compositing.matte_channels import EMPTY_MATTE
from compositor.render.compositing.shader_inputs import (
    TextureGroup,
    Uniforms,
    build_uniforms,
    get_camera_textures,
    get_matte_textures,
    get_page_textures,
)
from compositor.render.layer_builder import LEAD_IN_SECONDS
from compositor.render.random_access import LayeredFrameReader
from compositor.render.warping.page_texture import PageTexture, get_texture_size
from compositor.render.warping.warp_region import WarpRegion
from compositor.review.document import PlanDocument
from compositor.review.edits import MoveCorners, ScreenOutline, SpanReference, TimeSeconds, list_screen_rows
from compositor.review.position_edits import find_spans_sharing_position

THUMBNAIL_SIDE_PIXELS = 400  # Twice the displayed size.
ALIGNMENT_BYTES = 4  # The offset of a Float32Array must be a multiple of this.


class FrameRequest(Struct, frozen=True):
    """A request for the frame `steps` frames after the one at `time`."""

    time: TimeSeconds
    steps: Annotated[int, Meta(ge=-1000, le=1000)] = 0
    source_only: bool = False  # Omit the layers, which is faster.
    pending_edit: MoveCorners | None = None  # Shown as if it had been applied.
    fallback_slide: Slide | None = None  # Overlaid at the pending corners if they get no layer.
    cached_texture_keys: frozenset[str] = frozenset()  # The texture groups that the client already has.


class _DrawCall(Struct, rename="camel"):
    """The inputs of one shader pass."""

    uniforms: Uniforms
    texture_keys: list[str]


class _ScreenPreview(Struct, omit_defaults=True, rename="camel"):
    """One screen in the frame."""

    outline: ScreenOutline | None
    layer: _DrawCall | None
    shared_span_count: int | None = None  # The spans at the same position.
    is_rejected: bool = False  # Whether rendering omits the page that the plan inserts.
    is_ghost: bool = False  # Whether `layer` is the request's `fallback_slide`, with no matte.


class _TextureLocation(Struct):
    """An image in a packet. `offset` is in bytes from the end of the header."""

    shape: tuple[int, ...]
    offset: int


class _PacketHeader(Struct, rename="camel"):
    """The JSON header of a packet. `time` and `end` are the frame's, in seconds.

    `texture_groups` locates each image that the client lacks, by its group's content key and then its name.
    """

    time: float
    end: float
    camera: _DrawCall
    screens: list[_ScreenPreview]
    texture_groups: dict[str, dict[str, _TextureLocation]]


class _PacketWriter:
    """Collects the texture groups that the client lacks, and serializes them after a header."""

    def __init__(self, cached_keys: frozenset[str]) -> None:
        """`cached_keys` are the content keys, from `add_textures`, of the groups that the client has."""
        self._cached_keys = cached_keys
        self._payload = bytearray()
        self._groups: dict[str, dict[str, _TextureLocation]] = {}

    def add_textures(self, textures: TextureGroup) -> str:
        """Append `textures` unless the client or the packet has them, and return their content key."""
        images = {name: np.ascontiguousarray(image) for name, image in textures.items()}
        key = " ".join(f"{name}{image.shape}{zlib.crc32(image.data)}" for name, image in images.items())
        if key not in self._cached_keys and key not in self._groups:
            self._groups[key] = {}
            for name, image in images.items():
                self._groups[key][name] = _TextureLocation(image.shape, len(self._payload))
                self._payload += image.data
                self._payload += bytes(-len(self._payload) % ALIGNMENT_BYTES)
        return key

    def serialize_packet(self, frame: Frame, camera: _DrawCall, screens: list[_ScreenPreview]) -> bytes:
        """Return the header's length as a little-endian uint32, the padded JSON header, and the textures."""
        header = msgspec.json.encode(_PacketHeader(frame.time, frame.end, camera, screens, self._groups))
        header += b" " * (-len(header) % ALIGNMENT_BYTES)
        return b"".join([len(header).to_bytes(4, "little"), header, self._payload])


class PreviewBuilder:
    """Builds the preview packets of an open plan. It is not thread-safe."""

    def __init__(self, document: PlanDocument) -> None:
        inputs = document.inputs
        self.video_reader = CachedVideoReader(inputs.video_paths, inputs.time_range, LEAD_IN_SECONDS)
        self._document = document
        self._decks = inputs.decks
        self._plates = open_plates(inputs, ShotTable.from_plan(document.plan))
        self._layer_reader: LayeredFrameReader | None = None
        self._layer_reader_screens: tuple[Screen, ...] = ()

    def build_packet(self, request: FrameRequest) -> bytes:
        """Return the requested frame's planes, and each screen's outline and layer, as one binary packet.

        It consists of the length of a JSON `_PacketHeader` as a little-endian uint32, the header, and the
        textures.
        """
        frame = self.video_reader.get_frame(request.time, request.steps)
        edit = request.pending_edit
        plan = self._document.preview_edit(edit) if edit else self._document.plan
        layers = [] if request.source_only else self._read_layers(plan, frame)
        writer = _PacketWriter(request.cached_texture_keys)
        previews = []
        for screen_index, screen in enumerate(list_screen_rows(plan)):
            layer = layers[screen_index] if screen_index < len(layers) else None
            preview = _ScreenPreview(outline=None, layer=None)
            span_index = screen.find_span_index(frame.time)
            reference = SpanReference(screen_index, frame.time)
            if span_index is not None and (placement := reference.find_placement(plan)):
                preview.outline = ScreenOutline.from_placement(placement)
                preview.shared_span_count = len(find_spans_sharing_position(screen, span_index))
                preview.is_rejected = bool(layers and not layer and screen.get_layer_spec(span_index))
                if not layer and edit and edit.screen == screen_index and request.fallback_slide:
                    layer = self._build_ghost_layer(request.fallback_slide, placement)
                    preview.is_ghost = True
            if layer:
                groups = get_page_textures(layer.page_texture), get_matte_textures(layer)
                preview.layer = _DrawCall(build_uniforms(layer), list(map(writer.add_textures, groups)))
            previews.append(preview)
        camera_uniforms: Uniforms = {
            "frame_size": list(self.video_reader.size),
            "yuv_to_rgb": self.video_reader.color_space.yuv_to_rgb.T.ravel().tolist(),
        }
        camera = _DrawCall(camera_uniforms, [writer.add_textures(get_camera_textures(frame.get_planes()))])
        return writer.serialize_packet(frame, camera, previews)

    def _read_layers(self, plan: Plan, frame: Frame) -> list[SlideLayer | None]:
        """Return each screen's layer in `frame`, or None for a screen on which no page is inserted.

        The cached layer reader and clean plates are replaced if `plan` has changed what they depend on.
        """
        if self._layer_reader is None or self._layer_reader_screens != plan.screens:
            shots = ShotTable.from_plan(plan)
            if self._plates.shots != shots:
                self._plates = open_plates(self._document.inputs, shots)
            self._layer_reader = LayeredFrameReader(self.video_reader, self._plates, plan.screens)
            self._layer_reader_screens = plan.screens
        return self._layer_reader.read_frame(frame.time).layers

    def _build_ghost_layer(self, slide: Slide, placement: Placement) -> SlideLayer | None:
        """Return a layer that guides corner dragging: `slide` at `placement`, with no matte.

        Return None if no deck has its page.
        """
        if not self._decks.has_page(slide):
            return None
        color_space = self.video_reader.color_space
        texture = PageTexture.from_rgb(self._decks.rasterize(slide, get_texture_size(placement)), color_space)
        return SlideLayer(WarpRegion(placement, color_space), texture, EMPTY_MATTE, IDENTITY_COLOR_TRANSFORM)


def encode_thumbnail(decks: DeckCollection, slide: Slide) -> bytes:
    """Return a JPEG of `slide` whose longer side is `THUMBNAIL_SIDE_PIXELS`."""
    rgb = decks.rasterize(slide, decks.get_raster_size(slide, THUMBNAIL_SIDE_PIXELS))
    return cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()
