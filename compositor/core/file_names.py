"""Comparison of file names that look the same, such as those whose accents macOS stores decomposed."""

import os
import re
import unicodedata
from pathlib import Path


def normalize_file_name(name: str | Path) -> str:
    """Return a key that is equal for names that differ only in case, normalization form or kind of space."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", str(name)).casefold())


def find_equivalent_path(path: Path) -> Path:
    """Return `path`, with each missing component replaced by the only entry that has its normalized name.

    A component is left as it is if no entry of its directory has that name, or several do.
    """
    if os.path.exists(path) or not path.name:
        return path
    directory = find_equivalent_path(path.parent)
    literal_path = directory / path.name
    if os.path.exists(literal_path):
        return literal_path
    name_key = normalize_file_name(path.name)
    matches = [entry for entry in directory.glob("*") if normalize_file_name(entry.name) == name_key]
    return matches[0] if len(matches) == 1 else literal_path
