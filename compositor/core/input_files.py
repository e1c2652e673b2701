"""Input files: type detection, existence checks and fingerprints."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compositor.core.errors import InputError

# Plans store fingerprints, so these three values are part of the plan format.
FINGERPRINT_BLOCK_BYTES = 1 << 20
FINGERPRINT_BLOCK_COUNT = 64  # Files up to 64 MiB, which includes most decks, are hashed entirely.
FINGERPRINT_HEX_DIGITS = 32

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".m2t", ".ts"),
    *(".mpg", ".mpeg", ".vob", ".wmv", ".flv", ".mxf", ".ogv", ".3gp", ".dv"),
)
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif")
UNSUPPORTED_IMAGE_SUFFIXES = (".heic", ".heif")


def is_video_path(path: Path) -> bool:
    """Return whether `path` has the suffix of a video container. The file is not opened."""
    return path.suffix.lower() in VIDEO_SUFFIXES


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Re-raise an `OSError` as an `InputError` that names `path`. The block must only read that file."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot read {path} ({error.strerror}): check its permissions, and that its drive is connected"
        ) from error


def require_file(path: Path) -> None:
    """Raise `InputError` unless `path` is a readable, non-empty regular file."""
    if not os.path.isfile(path):
        cause = "is not a file" if os.path.exists(path) else "does not exist"
        raise InputError(f"{path} {cause}: check the path")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty: copy or export it again")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} is not readable: change its permissions")


def contains_images(directory: Path) -> bool:
    """Return whether `directory` exists and has a non-hidden image, even in an unsupported format."""
    return bool(_list_files(directory, IMAGE_SUFFIXES + UNSUPPORTED_IMAGE_SUFFIXES))


def list_images(directory: Path) -> list[Path]:
    """Return the non-hidden images in `directory` in natural order, in which Slide2 precedes Slide10.

    Raises:
        InputError: `directory` contains no image, or a HEIC image without a converted copy.
    """
    image_paths = _list_files(directory, IMAGE_SUFFIXES)
    stems = {path.stem for path in image_paths}
    for path in _list_files(directory, UNSUPPORTED_IMAGE_SUFFIXES):
        if path.stem not in stems:  # Skipping it would omit a slide, and renumber the later ones.
            raise InputError(
                f"{path} is a HEIC image, which is not supported: export it as PNG or JPEG with the same name"
            )
    if not image_paths:
        raise InputError(
            f"the directory {directory} contains no images: give a directory of PNG or JPEG slides, or a PDF"
        )
    return sorted(image_paths, key=_get_natural_sort_key)


def compute_fingerprint(path: Path, *more_paths: Path) -> str:
    """Return a hexadecimal digest that identifies a file, a sequence of files or a directory of images.

    A file's digest covers its size and evenly spaced blocks, so that a long recording is not read entirely.

    Raises:
        InputError: A file is missing, empty or unreadable.
    """
    if more_paths or os.path.isdir(path):
        paths = [path, *more_paths] if more_paths else list_images(path)
        fingerprints = "".join(map(compute_fingerprint, paths))
        return hashlib.sha256(fingerprints.encode()).hexdigest()[:FINGERPRINT_HEX_DIGITS]
    require_file(path)
    size_bytes = path.stat().st_size
    digest = hashlib.sha256(str(size_bytes).encode())
    with translate_read_errors(path), path.open("rb") as file:
        for index in range(FINGERPRINT_BLOCK_COUNT):
            spaced_offset = index * (size_bytes - FINGERPRINT_BLOCK_BYTES) // (FINGERPRINT_BLOCK_COUNT - 1)
            file.seek(max(index * FINGERPRINT_BLOCK_BYTES, spaced_offset))
            digest.update(file.read(FINGERPRINT_BLOCK_BYTES))
    return digest.hexdigest()[:FINGERPRINT_HEX_DIGITS]


def compute_fingerprint_or_empty(path: Path) -> str:
    """Return the fingerprint of `path`, or "" if it is missing, empty or unreadable."""
    try:
        return compute_fingerprint(path)
    except InputError:
        return ""


def _list_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the non-hidden files in `directory` that have one of the lowercase `suffixes`."""
    return sorted(
        path for path in directory.glob("[!.]*") if path.suffix.lower() in suffixes and path.is_file()
    )


def _get_natural_sort_key(path: Path) -> list[str | int]:
    """Split the stem of `path` into alternating text and integers."""
    tokens = re.split(r"(\d+)", path.stem.casefold())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]
