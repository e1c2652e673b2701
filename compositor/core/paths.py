"""Relative paths and URLs, by which plans and exports refer to other files.

A relative reference survives moving both files together, and does not disclose the user's home directory.
"""

import os
from pathlib import Path
from urllib.parse import quote


def resolve_parent(path: Path) -> Path:
    """Return `path` with its directory resolved. If `path` is a symbolic link, the result is that link."""
    return path.parent.resolve() / path.name


def make_relative_path(absolute_path: Path, directory: Path) -> Path:
    """Return `absolute_path` relative to `directory`, or unchanged if it is on another Windows drive."""
    base_directory = directory.resolve()
    if absolute_path.drive != base_directory.drive:
        return absolute_path
    return Path(os.path.relpath(absolute_path, base_directory))


def make_relative_url(path: Path, directory: Path) -> str:
    """Return the URL of `path` relative to `directory`, or a file URL if it is on another Windows drive.

    If `path` is a symbolic link, the URL refers to the link and not to its target.
    """
    relative_path = make_relative_path(resolve_parent(path), directory)
    if relative_path.is_absolute():
        return relative_path.as_uri()
    return quote(os.fsencode(relative_path.as_posix()))
