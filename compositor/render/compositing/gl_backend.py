"""The OpenGL backend, which composites with the GLSL in `compositor.shaders`."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import cv2
import numpy as np

from compositor.core.errors import InputError
from compositor.core.programs import format_install_remedy
from compositor.media.frame import Planes
from compositor.numeric.arrays import Array, ByteImage
from compositor.render.compositing.layer import SlideLayer
from compositor.render.compositing.shader_inputs import (
    Uniforms,
    build_uniforms,
    get_camera_textures,
    get_matte_textures,
    get_page_textures,
)
from compositor.render.warping.page_texture import PageTexture
from compositor.shaders import OPENGL, load_shader_sources

DRIVER_PACKAGES_BY_SYSTEM = {
    "debian": "libegl1 libgl1 libgl1-mesa-dri",
    "fedora": "mesa-libEGL mesa-libGL mesa-dri-drivers",
    "arch": "mesa",
}
MIN_GL_VERSION = 330

# A context is bound to one thread, but chunks are rendered on many. So all GL calls run on this one.
_GL_THREAD = ThreadPoolExecutor(1, "gl")


def require_gl() -> None:
    """Raise `InputError` unless `GlBackend` can run on this machine."""
    _GL_THREAD.submit(_open_device).result()


class GlBackend:
    """The `Backend` that runs the shaders. It may be created, called and deleted on any thread."""

    def __init__(self) -> None:
        self._uploaded_page: PageTexture | None = None
        self._gl_textures: dict[str, Any] = {}

    def __call__(self, planes: Planes, layer: SlideLayer) -> None:
        """Composite `layer` onto `planes` in place."""
        region_planes = layer.region.crop_planes(planes)
        channels = cv2.split(_GL_THREAD.submit(self._draw_layer, region_planes, layer).result())
        luma, cb, cr = region_planes
        luma[:] = channels[0]
        cb[:] = cv2.resize(channels[1], cb.shape[::-1], interpolation=cv2.INTER_AREA)
        cr[:] = cv2.resize(channels[2], cr.shape[::-1], interpolation=cv2.INTER_AREA)

    def _draw_layer(self, region_planes: Planes, layer: SlideLayer) -> ByteImage:
        """Composite `layer` over `region_planes`, the frame cropped to its region. Call it on `_GL_THREAD`.

        Return a new (height, width, 4) image: Y', Cb, Cr and an unused channel.
        """
        device = _open_device()
        images = get_camera_textures(region_planes) | get_matte_textures(layer)
        if layer.page_texture is not self._uploaded_page:
            images |= get_page_textures(layer.page_texture)
        self._gl_textures |= {name: device.upload_texture(image) for name, image in images.items()}
        self._uploaded_page = layer.page_texture
        uniforms = build_uniforms(layer) | {"source_origin": [layer.region.left, layer.region.top]}
        return device.render_image(layer.region.size, self._gl_textures, uniforms)


class _GlDevice:
    """A moderngl context and its linked program. Use it only on `_GL_THREAD`."""

    def __init__(self, context: Any) -> None:
        # Objects that are deleted on any thread are queued until `context.gc()` runs on this one.
        context.gc_mode = "context_gc"
        self._context = context
        self._program = context.program(*load_shader_sources(OPENGL, "planes"))
        self._triangle = context.vertex_array(self._program, [])

    def upload_texture(self, image: Array) -> Any:
        """Return a moderngl texture of uint8 (height, width) or float32 (height, width, 4) `image`."""
        height, width = image.shape[:2]
        max_side = self._context.info["GL_MAX_TEXTURE_SIZE"]
        if max(width, height) > max_side:
            raise InputError(
                f"a {width}x{height} texture exceeds the OpenGL limit of {max_side} pixels per side: "
                "use --backend cpu"
            )
        component_count, dtype = (1, "f1") if image.ndim == 2 else (4, "f4")
        texture = self._context.texture(
            (width, height), component_count, np.ascontiguousarray(image), dtype=dtype
        )
        texture.repeat_x = False
        texture.repeat_y = False
        return texture

    def render_image(self, size: tuple[int, ...], textures: dict[str, Any], uniforms: Uniforms) -> ByteImage:
        """Run the program on a framebuffer of `size`, and return its (height, width, 4) pixels.

        `textures` has results of `upload_texture`, by the name of their sampler.
        """
        self._context.gc()
        for unit, (name, texture) in enumerate(textures.items()):
            texture.use(unit)
            self._program[name].value = unit
        for name, values in uniforms.items():
            uniform = self._program[name]
            uniform.write(np.array(values, uniform.fmt[-1]).tobytes())
        framebuffer = self._context.framebuffer(self._context.renderbuffer(size))
        framebuffer.use()
        self._triangle.render(vertices=3)
        return np.frombuffer(framebuffer.read(components=4), np.uint8).reshape(*size[::-1], 4)


@cache
def _open_device() -> _GlDevice:
    """Create the process's one context, or raise `InputError` naming what is missing."""
    try:
        import moderngl
    except ImportError as error:
        raise InputError("--backend gl needs the moderngl package: install the extra 'gl'") from error
    failures = []
    # EGL needs no display. Windows and macOS lack it, and use the platform's default.
    candidates: tuple[dict[str, Any], ...] = {"backend": "egl"}, {}
    for settings in candidates:
        try:
            context = moderngl.create_context(MIN_GL_VERSION, standalone=True, **settings)
        except Exception as error:  # glcontext raises no narrower type.
            failures.append(" ".join(str(error).split()))
        else:
            return _GlDevice(context)
    remedy = format_install_remedy("a graphics driver", DRIVER_PACKAGES_BY_SYSTEM)
    raise InputError(
        f"--backend gl cannot create an OpenGL 3.3 context ({failures[0]}): {remedy}, or use --backend cpu"
    )
