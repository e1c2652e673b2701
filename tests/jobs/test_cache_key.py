import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import compositor
from compositor import shaders
from compositor.jobs.cache_key import compute_cache_key, compute_code_version, normalize_numbers
from compositor.plan.model import Chapter

PACKAGE_DIRECTORY = Path(compositor.__file__).parent
SHADER_DIRECTORY = Path(shaders.__file__).parent


@pytest.mark.parametrize(
    "source_path",
    [PACKAGE_DIRECTORY / "api.py", PACKAGE_DIRECTORY / "jobs/store.py", SHADER_DIRECTORY / "blend.glsl"],
)
def test_code_version_changes_when_module_or_shader_changes(monkeypatch, source_path):
    original_version = compute_code_version()
    assert compute_code_version.__wrapped__() == original_version
    read_bytes = Path.read_bytes

    def read_edited_bytes(path):
        return read_bytes(path) + (b"# Edited.\n" if path == source_path else b"")

    monkeypatch.setattr(Path, "read_bytes", read_edited_bytes)
    assert compute_code_version.__wrapped__() != original_version


def test_code_version_is_equal_for_wheel_and_editable_installation(tmp_path, monkeypatch):
    versions = []
    for name, shader_subpath in ("wheel", "compositor/shaders"), ("editable", "shaders"):
        directories = {
            "compositor": tmp_path / name / "compositor",
            "compositor.shaders": tmp_path / name / shader_subpath,
        }
        shutil.copytree(SHADER_DIRECTORY, directories["compositor.shaders"])
        shutil.copytree(PACKAGE_DIRECTORY / "core", directories["compositor"] / "core")
        monkeypatch.setattr("compositor.jobs.cache_key.resources", SimpleNamespace(files=directories.get))
        versions.append(compute_code_version.__wrapped__())
    assert versions[0] == versions[1]


def test_code_version_changes_when_opencv_version_changes(monkeypatch):
    original_version = compute_code_version()
    monkeypatch.setattr("cv2.__version__", "0.0")
    assert compute_code_version.__wrapped__() != original_version


def test_normalize_numbers_gives_equal_keys_when_values_differ_only_in_number_type():
    chapters = Chapter(0, "Title"), Chapter(0.0, "Title")
    assert len({compute_cache_key(chapter) for chapter in chapters}) == 2
    assert len({compute_cache_key(normalize_numbers(chapter, Chapter)) for chapter in chapters}) == 1
