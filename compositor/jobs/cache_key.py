"""Content-based cache keys, and the code version that every key of a cached result includes."""

import hashlib
from functools import cache
from importlib import metadata, resources
from pathlib import Path

import cv2
import msgspec

from compositor.media.encode.video_encoder import CODEC_LIBRARY_VERSION

KEY_HEX_DIGITS = 24
DATA_PACKAGE_NAMES = ("presets", "shaders")  # They are in the package's directory only in a wheel.


def compute_cache_key(*values: object) -> str:
    """Return a hexadecimal digest of `values`, which must be encodable as MessagePack."""
    return hashlib.sha256(msgspec.msgpack.encode(values)).hexdigest()[:KEY_HEX_DIGITS]


def normalize_numbers[Value](value: Value, value_type: type[Value]) -> Value:
    """Return `value` with the number types that `value_type` declares, so that equal values get equal keys.

    A plan that was just computed can hold 0 where the same plan, loaded from its file, holds 0.0.
    """
    return msgspec.convert(msgspec.to_builtins(value), value_type)


@cache
def compute_code_version() -> str:
    """Return a digest of the source code, the shaders, and the versions of the libraries that make pixels.

    Chunks that two versions rendered could differ visibly at their boundary. A wheel and an editable
    installation of the same source have the same digest.
    """
    package_directory = Path(str(resources.files("compositor")))
    shader_directory = Path(str(resources.files("compositor.shaders")))
    source_paths = [
        *sorted(
            path for path in package_directory.glob("**/*.py") if path.parent.name not in DATA_PACKAGE_NAMES
        ),
        *sorted([*shader_directory.glob("*.py"), *shader_directory.glob("*.glsl")]),
    ]
    # Splitting makes the digest independent of line endings.
    source_lines = [path.read_bytes().splitlines() for path in source_paths]
    return compute_cache_key(
        CODEC_LIBRARY_VERSION, cv2.__version__, metadata.version("pymupdf"), source_lines
    )
