"""The search for external programs, and their installation remedies, on each operating system."""

import platform

import pytest

from compositor.deck.libreoffice import LIBREOFFICE
from compositor.deck.ocr import TESSERACT


@pytest.mark.parametrize(
    ("system", "release", "expected_remedy"),
    [
        ("Darwin", None, "install Tesseract (brew install tesseract)"),
        ("Windows", None, "install Tesseract (winget install UB-Mannheim.TesseractOCR)"),
        (
            "Linux",
            {"ID": "ubuntu", "ID_LIKE": "debian"},
            "install Tesseract (sudo apt install tesseract-ocr)",
        ),
        (
            "Linux",
            {"ID": "rocky", "ID_LIKE": "rhel fedora"},
            "install Tesseract (sudo dnf install tesseract)",
        ),
        ("Linux", {"ID": "nixos"}, "install Tesseract"),
    ],
)
def test_format_remedy_names_installer_of_system(monkeypatch, system, release, expected_remedy):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    assert TESSERACT.format_remedy() == expected_remedy


@pytest.mark.parametrize(
    ("program", "system", "relative_path"),
    [
        (TESSERACT, "Windows", "Tesseract-OCR/tesseract"),
        (TESSERACT, "Windows", "Programs/Tesseract-OCR/tesseract"),
        (LIBREOFFICE, "Windows", "LibreOffice/program/soffice"),
        (LIBREOFFICE, "Darwin", "Applications/LibreOffice.app/Contents/MacOS/soffice"),
    ],
)
def test_find_executable_searches_install_directories(tmp_path, monkeypatch, program, system, relative_path):
    monkeypatch.setattr(platform, "system", lambda: system)
    for name in ("PATH", "HOME", "PROGRAMFILES", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    executable_path = tmp_path / relative_path
    executable_path.parent.mkdir(parents=True)
    executable_path.touch(0o755)
    assert program.find_executable() == str(executable_path)
