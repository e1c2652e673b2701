import pytest

from compositor.core.errors import InputError
from compositor.core.input_files import compute_fingerprint, contains_images, list_images


def test_compute_fingerprint_depends_on_first_middle_and_last_byte_when_file_is_small(tmp_path):
    content = bytearray(3_000_000)
    fingerprints = set()
    for offset in (0, 1_500_000, 2_999_999):
        content[offset] = 1
        (tmp_path / "file").write_bytes(content)
        fingerprints.add(compute_fingerprint(tmp_path / "file"))
    assert len(fingerprints) == 3


def test_list_images_requires_converted_copy_when_image_is_heic(tmp_path):
    (tmp_path / "2.HEIC").touch()
    assert contains_images(tmp_path)
    assert not contains_images(tmp_path / "missing")
    (tmp_path / "1.png").touch()
    with pytest.raises(InputError, match=r"2\.HEIC .* as PNG or JPEG"):
        list_images(tmp_path)
    (tmp_path / "2.jpg").touch()
    assert list_images(tmp_path) == [tmp_path / "1.png", tmp_path / "2.jpg"]
