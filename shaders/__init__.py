"""The GLSL of the stateless compositing step, for OpenGL 3.3 and for WebGL 2."""

from importlib import resources
from typing import Literal

OPENGL = "#version 330 core\n"
WEBGL = "#version 300 es\nprecision highp float;\nprecision highp int;\nprecision highp sampler2D;\n"


def load_shader_sources(preamble: str, entry_point: Literal["planes", "preview"]) -> tuple[str, str]:
    """Return the source of the vertex shader and of the fragment shader.

    `preamble` is `OPENGL` or `WEBGL`, and `entry_point` names the file with the fragment shader's `main`.
    """

    def concatenate_files(*names: str) -> str:
        paths = (resources.files(__name__) / f"{name}.glsl" for name in names)
        return preamble + "\n".join(path.read_text(encoding="utf-8") for path in paths)

    return concatenate_files("lens", "placement"), concatenate_files("lens", "warp", "blend", entry_point)
