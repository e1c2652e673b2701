"""Where compiled kernels are cached. A file in place of a directory makes it unwritable even for root."""

import os
import runpy
import stat
import sys
from pathlib import Path

import pytest
from numba import config

from compositor.numeric import jit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's cache directories")

KERNEL_SOURCE = """
from compositor.numeric.jit import compile_kernel

@compile_kernel
def double_value(value):
    return 2 * value
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """A function that imports a kernel from tmp_path/install, after blocking the named directories."""
    for name in ("install", "home", "tmp"):
        (tmp_path / name).mkdir(mode=0o755)
    module_path = tmp_path / "install" / "kernels.py"
    module_path.write_text(KERNEL_SOURCE)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr(jit, "_list_cache_directories", jit._list_cache_directories.__wrapped__)

    def load_kernel(*blocked_names):
        for name in blocked_names:
            (tmp_path / name).touch()
        return runpy.run_path(str(module_path))["double_value"]

    return load_kernel


@pytest.mark.parametrize(
    ("blocked_names", "expected_directory"),
    [
        ((), "install"),
        (("install/__pycache__",), "home"),
        (("install/__pycache__", "home/.cache"), "tmp"),
    ],
)
def test_compile_kernel_caches_in_first_writable_directory(
    load_kernel, tmp_path, blocked_names, expected_directory
):
    kernel = load_kernel(*blocked_names)
    assert Path(kernel.stats.cache_path).is_relative_to(tmp_path / expected_directory)
    assert (config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES) == ("", "")


def test_compile_kernel_runs_without_cache_when_only_directory_is_shared(load_kernel, tmp_path):
    shared_directory = tmp_path / "tmp" / f"render-enhanced-cache-{os.geteuid()}"
    shared_directory.mkdir()
    shared_directory.chmod(0o1777)
    kernel = load_kernel("install/__pycache__", "home/.cache")
    assert kernel(21) == 42
    assert kernel.stats.cache_path is None
    assert not list(shared_directory.iterdir())


@pytest.mark.parametrize(("parent_mode", "is_private"), [(0o755, True), (0o1777, True), (0o777, False)])
def test_create_private_directory_accepts_shared_parent_only_when_sticky(tmp_path, parent_mode, is_private):
    tmp_path.chmod(parent_mode)
    assert jit.create_private_directory(tmp_path / "cache") == is_private
    modes = [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()]
    assert modes == ([0o700] if is_private else [])


def test_create_private_directory_rejects_link_and_directory_of_another_user(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path)
    assert not jit.create_private_directory(tmp_path / "link")
    if os.geteuid() == 0:
        os.chown(tmp_path, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    assert not jit.create_private_directory(tmp_path / "cache")
