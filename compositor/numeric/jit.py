"""The Numba decorator that all kernels share, and the choice of the directory for their compiled code."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

from numba import config, njit
from numba.misc.appdirs import user_cache_dir

# Numba's default list continues with the home directory, without checking who else can write to it.
INSTALLATION_LOCATORS = "UserProvidedCacheLocator,InTreeCacheLocator"
PRIVATE_LOCATORS = "UserProvidedCacheLocator"
CACHE_DIRECTORY_NAME = "render-enhanced"

_CONFIG_LOCK = Lock()
_create_dispatcher = partial(njit, nogil=True, fastmath=True, error_model="numpy")


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function over arrays. It releases the GIL, so it runs concurrently with the codecs.

    The compiled code is cached in `NUMBA_CACHE_DIR`, beside the source, or in a private directory, whichever
    is writable first. If none is, each process compiles it again.

    A kernel has no bounds checks. Unsigned indices also avoid the check for negative ones, which would
    prevent vectorization. Numba freezes global constants, and its disk cache does not detect a change in
    another file: after editing a kernel that other files call, delete their `__pycache__` directories.
    """
    with _CONFIG_LOCK:
        if dispatcher := _create_cached_dispatcher(function, INSTALLATION_LOCATORS, config.CACHE_DIR):
            return dispatcher
        for directory in _list_cache_directories():
            if create_private_directory(directory) and (
                dispatcher := _create_cached_dispatcher(function, PRIVATE_LOCATORS, str(directory))
            ):
                return dispatcher
    return _create_dispatcher(function)


def create_private_directory(directory: Path) -> bool:
    """Create `directory` if it is missing, and return whether only this user and root can change its files.

    Loading a cached kernel executes it, so whoever can replace the directory or an ancestor can run code.
    """
    try:
        for path in (*reversed(directory.parents), directory):
            if not os.path.lexists(path):
                path.mkdir(mode=stat.S_IRWXU, exist_ok=True)
            if not _is_protected(path.lstat(), is_ancestor=path != directory):
                return False
    except OSError:
        return False
    return True


def _is_protected(status: os.stat_result, is_ancestor: bool) -> bool:
    """Return whether `status` is that of a directory whose entries no other user can replace.

    If `is_ancestor`, a shared directory with the sticky bit also qualifies. On Windows the result is True.
    """
    if sys.platform == "win32":
        return True  # Mode bits do not reflect access lists, and the only candidate is in the user's profile.
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    # The sticky bit, as on /tmp, protects existing entries but lets others add new ones.
    is_sticky_ancestor = is_ancestor and status.st_mode & stat.S_ISVTX
    is_owner_trusted = status.st_uid in (0, os.geteuid())
    return stat.S_ISDIR(status.st_mode) and is_owner_trusted and bool(not is_shared or is_sticky_ancestor)


@cache
def _list_cache_directories() -> list[Path]:
    """Return the candidates for a private cache directory, in order of preference."""
    directories = []
    # The path is relative if the user has no home directory.
    if (user_directory := Path(user_cache_dir())).is_absolute():
        directories.append(user_directory.resolve() / CACHE_DIRECTORY_NAME)
    if sys.platform != "win32":
        with suppress(FileNotFoundError):
            temporary_directory = Path(tempfile.gettempdir()).resolve()
            directories.append(temporary_directory / f"{CACHE_DIRECTORY_NAME}-cache-{os.geteuid()}")
    return directories


def _create_cached_dispatcher(function: Callable[..., Any], locators: str, directory: str) -> Any:
    """Return `function` as a Numba kernel with a disk cache, or None if no cache directory is writable.

    `locators` are comma-separated names of Numba's cache locators, and `directory` is its `CACHE_DIR`. Numba
    reads both from its global settings, which are replaced temporarily, so the caller holds `_CONFIG_LOCK`.
    """
    host_settings = config.CACHE_LOCATOR_CLASSES, config.CACHE_DIR
    config.CACHE_LOCATOR_CLASSES, config.CACHE_DIR = locators, directory
    try:
        return _create_dispatcher(function, cache=True)
    except RuntimeError:
        return None
    finally:
        config.CACHE_LOCATOR_CLASSES, config.CACHE_DIR = host_settings
